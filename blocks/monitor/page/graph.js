import { bytes, percent, svg, whole } from './format.js';

const WIDTH = 204;
const HEIGHT = 58;
const COLUMN = WIDTH + 22;
const ROW = HEIGHT + 34;
const MARGIN = 14;

// A block lies one row below its lowest feeder. The longest branch carries its feeder's column on.
function layOut(blocks) {
  const places = new Map(blocks.map((block) => [block.name, { block, row: 0, height: 1 }]));
  const feeders = (block) => block.inputs.map((input) => places.get(input.block));
  for (const place of places.values()) {
    place.row = Math.max(-1, ...feeders(place.block).map((feeder) => feeder.row)) + 1;
  }
  for (const place of [...places.values()].reverse()) {
    const [feeder] = feeders(place.block);
    if (feeder && place.height + 1 >= feeder.height) {
      Object.assign(feeder, { height: place.height + 1, heir: place });
    }
  }
  const taken = [];
  const settle = (head, least) => {
    const line = [];
    for (let place = head; place; place = place.heir) line.push(place);
    const rows = [head.row, line.at(-1).row];
    let column = least;
    while (taken[column]?.some(([top, bottom]) => top <= rows[1] && rows[0] <= bottom)) column += 1;
    (taken[column] ??= []).push(rows);
    for (const place of line) {
      Object.assign(place, { x: MARGIN + column * COLUMN, y: MARGIN + place.row * ROW });
    }
    for (const place of places.values()) {
      if (place.x === undefined && line.includes(feeders(place.block)[0])) settle(place, column);
    }
  };
  for (const place of places.values()) {
    if (place.block.inputs.length === 0) settle(place, 0);
  }
  return places;
}

const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

function activity(block) {
  if (block.finished) return 'finished';
  if (block.merged_into) return `in the kernel of ${block.merged_into}`;
  const rate = block.recent.bytes_in || block.recent.bytes_out;
  const core = block.cores.length > 0 ? `core ${block.cores}` : '';
  const gpu = block.gpu === null ? '' : `GPU ${block.gpu}`;
  return [rate > 0 ? `${bytes(rate)}/s` : '', core, gpu].filter(Boolean).join(', ');
}

function details(block) {
  const { acquire, reserve, process } = block.recent;
  return [
    `${block.name} (${block.type})`,
    `waits for input ${percent(acquire)}, for room ${percent(reserve)}, works ${percent(process)}`,
    ...block.outputs.map((output) => `${output.summary} ${output.sequence}`),
    ...Object.entries(block.counters).map(([name, value]) => `${name}: ${JSON.stringify(value)}`),
  ].join('\n');
}

// A fused block gets its part of the thread's load.
function loadOf(block, status) {
  const group = status.blocks.filter((other) => other.thread === block.thread);
  const work = group.reduce((sum, other) => sum + other.recent.process, 0);
  return block.recent.load * (work > 0 ? block.recent.process / work : 1 / group.length);
}

function drawBlock({ block, x, y }, status) {
  const load = loadOf(block, status);
  const isSlow = block.name === status.bottleneck;
  const hasLost = block.lost > 0 && !block.best_effort;
  const marks = `block ${isSlow ? 'bottleneck' : ''} ${hasLost && block.recent.lost > 0 ? 'losing' : ''}`;
  const note = hasLost ? `lost ${whole(block.lost)} ${block.lost_unit}` : activity(block);
  const bar = { x: 8, y: HEIGHT - 8, height: 4, rx: 2 };
  return svg('g', { class: marks, 'data-name': block.name, transform: `translate(${x} ${y})` },
    svg('title', {}, details(block)),
    svg('rect', { class: 'box', width: WIDTH, height: HEIGHT, rx: 5 }),
    svg('text', { class: 'title', x: 8, y: 16 }, shortened(block.name, 18)),
    svg('text', { x: WIDTH - 8, y: 16, 'text-anchor': 'end' }, percent(load)),
    svg('text', { class: hasLost ? 'bad' : 'dim', x: 8, y: 30 }, shortened(note, 32)),
    svg('text', { class: 'dim', x: 8, y: 44 }, shortened(block.outputs[0]?.summary ?? '', 33)),
    svg('rect', { ...bar, class: 'trough', width: WIDTH - 16 }),
    svg('rect', { ...bar, class: `load ${isSlow ? 'busy' : 'good'}`, width: load * (WIDTH - 16) }));
}

function drawEdge(from, to, input, status) {
  const output = from.block.outputs.find((each) => each.ring === input.ring);
  const ring = status.rings.find((each) => each.name === input.ring);
  const reader = ring?.readers.find((each) => each.block === to.block.name);
  const [x0, y0, x1, y1] = [from.x + 24, from.y + HEIGHT, to.x + 24, to.y];
  // One that skips rows runs down the gutter beside the boxes.
  const detour = to.row > from.row + 1 ? `H${to.x - 11} V${y1 - 25}` : '';
  const size = ring ? ring.capacity_nbyte * ring.nringlet : 0;
  const lag = reader && size > 0 ? `, lag ${percent(Math.min(1, reader.lag_nbyte / ring.capacity_nbyte))}` : '';
  return svg('g', { class: `link ${output.space}` },
    svg('path', { class: 'edge', d: `M${x0} ${y0} v9 ${detour} H${x1} V${y1 - 6}` }),
    svg('path', { class: 'head', d: `M${x1} ${y1} l-5 -8 h10 z` }),
    svg('text', { x: x1 + 10, y: y1 - 10 }, size > 0 ? `${bytes(size)}${lag}` : ''));
}

function drawGroups(places) {
  const frames = [];
  for (const first of places) {
    const members = places.filter((place) => place.block.thread === first.block.thread);
    if (members.length < 2 || first !== members[0]) continue;
    const height = members.at(-1).y - first.y + HEIGHT + 10;
    frames.push(svg('rect', { class: 'group', x: first.x - 5, y: first.y - 5, width: WIDTH + 10, height, rx: 8 }));
  }
  return frames;
}

// Nodes are changed in place where they can be, so that a tooltip survives a refresh.
function mirror(shown, wanted) {
  if (shown.nodeName !== wanted.nodeName || shown.childNodes.length !== wanted.childNodes.length) {
    shown.replaceWith(wanted);
    return;
  }
  if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
  for (const { name, value } of wanted.attributes ?? []) shown.setAttribute(name, value);
  [...wanted.childNodes].forEach((child, i) => mirror(shown.childNodes[i], child));
}

export function drawGraph(element, status) {
  const byName = layOut(status.blocks);
  const places = [...byName.values()];
  const edges = places.flatMap((to) =>
    to.block.inputs.map((input) => drawEdge(byName.get(input.block), to, input, status)));
  const drawing = svg('g', {}, ...drawGroups(places), ...edges, ...places.map((place) => drawBlock(place, status)));
  element.setAttribute('width', Math.max(0, ...places.map((place) => place.x)) + WIDTH + MARGIN);
  element.setAttribute('height', Math.max(0, ...places.map((place) => place.y)) + HEIGHT + MARGIN);
  if (element.firstChild) mirror(element.firstChild, drawing);
  else element.append(drawing);
}
