import { byId, html, show } from './format.js';
import { drawPicture } from './picture.js';
import { Axis, Pen, decimalsFor, numberText } from './plot.js';

const canvas = byId('scope');
const choice = byId('scope-choice');
const ONE_YEAR = 365 * 86400;

// The latest lines of the chosen scope, oldest first; `end` numbers the line after the last.
let held = null;
// Gives the words for what lies under a point.
let describe = null;
let pointer = null;

export function offerScopes(status) {
  const scopes = status.blocks.filter((block) => block.type === 'scope');
  byId('scope-panel').hidden = scopes.length === 0;
  if (scopes.length === choice.length) return;
  choice.replaceChildren(...scopes.map(({ name, inputs }) =>
    html('option', { value: name }, `${name}, after ${inputs[0].block}`)));
}

export async function refreshScope() {
  const block = choice.value;
  const known = held?.block === block ? held : null;
  if (!block || (known && byId('pause').checked)) return;
  const query = new URLSearchParams({ block, epoch: known?.about.epoch ?? 0, next_line: known?.end ?? 0 });
  const body = await (await fetch(`scope?${query}`, { signal: AbortSignal.timeout(30000) })).arrayBuffer();
  const split = new Uint8Array(body).indexOf(10);
  const about = JSON.parse(new TextDecoder().decode(body.slice(0, split)));
  const values = new Float32Array(body.slice(split + 1));
  const goesOn = known?.end === about.first_line && known.about.epoch === about.epoch &&
    JSON.stringify(known.about.lines) === JSON.stringify(about.lines);
  if (goesOn && about.count === 0) return;
  const fresh = Array.from({ length: about.count }, (_, i) => values.slice(i * about.ncolumn, (i + 1) * about.ncolumn));
  held = { block, about, end: about.first_line + about.count, lines: [...(goesOn ? known.lines : []), ...fresh].slice(-about.nline) };
  draw();
}

function meanOf(count, valueAt) {
  let sum = 0;
  let nvalid = 0;
  for (let i = 0; i < count; i += 1) {
    const value = valueAt(i);
    if (Number.isNaN(value)) continue;
    sum += value;
    nvalid += 1;
  }
  return sum / nvalid;
}

function extent(values, share = 0) {
  const sorted = Float32Array.from(values.filter(Number.isFinite)).sort();
  const left = Math.floor(share * sorted.length);
  return sorted.length > 0 ? [sorted[left], sorted[sorted.length - 1 - left]] : [0, 1];
}

const padded = ([low, high]) => [low - (high - low) / 12, high + (high - low) / 12];

const decibels = (value) => (value > 0 ? 10 * Math.log10(value) : NaN);

// What the three plots show, with the options applied.
function measure({ about, lines }) {
  const scaled = byId('decibels').checked ? decibels : (value) => value;
  const spectrum = Array.from({ length: about.ncolumn }, (_, j) => scaled(meanOf(lines.length, (i) => lines[i][j])));
  const series = lines.map((line) => scaled(meanOf(line.length, (j) => line[j])));
  const flattens = byId('flatten').checked;
  const cell = (i, j) => scaled(lines[i][j]) - (flattens ? spectrum[j] : 0);
  const ncell = lines.length * about.ncolumn;
  const nsample = Math.min(ncell, 8191);
  const sample = Array.from({ length: nsample }, (_, k) => {
    const place = Math.floor((k * ncell) / nsample);
    return cell(Math.floor(place / about.ncolumn), place % about.ncolumn);
  });
  const label = `mean ${about.quantity}${byId('decibels').checked ? ' (dB)' : ''}`;
  // A few bright channels must not darken the rest, and the top of the scale is kept for them.
  const [low, high] = extent(sample, 0.02);
  return { spectrum, series, cell, shades: [low, high + 0.8 * (high - low)], label };
}

// Times count from midnight if they are dates, so that ticks fall on round times of day.
function timeScale({ lines }) {
  const isDate = lines.unit === 's' && lines.origin > ONE_YEAR;
  const midnight = isDate ? lines.origin - (lines.origin % 86400) : 0;
  const iso = (seconds) => new Date((midnight + seconds) * 1000).toISOString();
  const clock = (value, step) => {
    const decimals = Math.min(9, decimalsFor(step));
    const [seconds, fraction] = value.toFixed(decimals).split('.');
    return iso(Number(seconds)).slice(11, 19) + (fraction ? `.${fraction}` : '');
  };
  return {
    isDate,
    at: (line) => lines.origin - midnight + lines.first + line * lines.step,
    text: isDate ? clock : numberText,
    label: (value) => (isDate ? `UTC, ${iso(value).slice(0, 10)}` : lines.unit === 's' ? 'time (s)' : 'frame'),
  };
}

// A coordinate is the centre of its channel, so an edge lies half a step from it.
function channelScale({ channels }) {
  const edge = (channel) => channels.first + (channel - 0.5) * channels.step;
  const columnEdge = (column) => edge(column * channels.per_column);
  const edges = (column) => [columnEdge(column), edge(Math.min(channels.count, (column + 1) * channels.per_column))];
  return {
    ends: [edge(0), edge(channels.count)].sort((a, b) => a - b),
    columnEdge,
    edges,
    centre: (column) => (edges(column)[0] + edges(column)[1]) / 2,
    label: channels.unit ? `${channels.label} (${channels.unit})` : channels.label,
  };
}

function draw() {
  if (!held) return;
  const { about } = held;
  const pen = new Pen(canvas);
  describe = null;
  byId('flatten').disabled = Boolean(about.picture);
  if (about.epoch === 0) {
    show('scope-title', 'Its stream has not begun');
    return;
  }
  const product = about.first_product_only ? 'the first polarisation product' : '';
  show('scope-title', [...new Set([about.source, about.sequence, about.summary, product])].filter(Boolean).join('  ·  '));
  describe = about.picture ? drawLatest(pen, held) : drawWaterfall(pen, held);
  showReadout();
}

function drawLatest(pen, { about, lines, end }) {
  if (lines.length === 0) return null;
  const times = timeScale(about);
  const start = times.at(end - 1);
  const moment = `${times.text(start, Math.min(1, about.lines.step))} ${times.label(start)}`;
  const inDecibels = byId('decibels').checked;
  // Sidelobes pass through zero, so the scale ends 40 dB below the peak.
  const floor = lines[0].reduce((most, value) => (value > most ? value : most), 0) / 1e4;
  const values = inDecibels ? lines[0].map((value) => decibels(Math.max(value, floor))) : lines[0];
  return drawPicture(pen, about.picture, values, `brightness${inDecibels ? ' (dB)' : ''}`, moment);
}

function drawWaterfall(pen, { about, lines, end }) {
  const shown = measure(held);
  const [times, channels] = [timeScale(about), channelScale(about)];
  const [left, right, top, bottom] = [88, pen.width - 150, 104, pen.height - 38];
  const first = end - lines.length;
  const x = new Axis(times.at(first), times.at(first + about.nline), left, right);
  const y = new Axis(...channels.ends, bottom, top);
  const shades = new Axis(...shown.shades, 0, 1);
  if (lines.length > 0) {
    pen.cells(lines.length, about.ncolumn, (i, j) => shades.pixel(shown.cell(i, j)),
      [first, end].map((line) => x.pixel(times.at(line))),
      [0, about.ncolumn].map((column) => y.pixel(channels.columnEdge(column))), [x, y]);
  }
  pen.frame(x, y);
  pen.ticksBelow(x, bottom, x.ticks(84, times.isDate), times.text);
  pen.text(times.label(x.low), (left + right) / 2, bottom + 30);
  if (channels.label) pen.ticksLeft(y, left, y.ticks(36));
  pen.text(channels.label, 8, (top + bottom) / 2, 'center', -Math.PI / 2);

  const level = new Axis(...padded(extent(shown.series)), top - 10, 6);
  pen.frame(x, level);
  pen.ticksLeft(level, left, level.ticks(18));
  pen.text(shown.label, 8, top / 2, 'center', -Math.PI / 2);
  pen.line(shown.series.map((value, i) => [x.pixel(times.at(first + i + 0.5)), level.pixel(value)]), '--trace');

  const power = new Axis(...padded(extent(shown.spectrum)), right + 10, pen.width - 16);
  pen.frame(power, y);
  pen.ticksBelow(power, bottom, power.ticks(42));
  pen.text(shown.label, (power.start + power.end) / 2, bottom + 30);
  const steps = shown.spectrum.flatMap((value, j) =>
    channels.edges(j).map((edge) => [power.pixel(value), y.pixel(edge)]));
  pen.line(steps, '--trace');

  const key = new Axis(shades.low, shades.high, power.start, power.end);
  pen.cells(64, 1, (i) => i / 63, [key.start, key.end], [30, 44]);
  pen.ticksBelow(key, 44, key.ticks(42));
  pen.text('grey: no data', (key.start + key.end) / 2, 18);
  
  return ({ offsetX, offsetY }) => {
    const i = Math.floor((x.value(offsetX) - times.at(first)) / about.lines.step);
    const width = channels.columnEdge(1) - channels.columnEdge(0);
    const j = Math.floor((y.value(offsetY) - channels.columnEdge(0)) / width);
    if (i < 0 || i >= lines.length || j < 0 || j >= about.ncolumn) return [];
    const value = shown.cell(i, j);
    return [
      `${times.label(times.at(first + i))} ${times.text(times.at(first + i), about.lines.step)}`,
      channels.label && `${channels.label} ${numberText(channels.centre(j), Math.abs(width) / 10)}`,
      Number.isNaN(value) ? 'no data' : `${shown.label} ${value.toPrecision(4)}`,
    ];
  };
}

function showReadout() {
  show('readout', describe && pointer ? describe(pointer).filter(Boolean).join('  ·  ') : '');
}

for (const id of ['decibels', 'flatten']) byId(id).addEventListener('change', draw);
new ResizeObserver(draw).observe(canvas);
for (const name of ['pointermove', 'pointerleave']) {
  canvas.addEventListener(name, (event) => {
    pointer = name === 'pointermove' ? { offsetX: event.offsetX, offsetY: event.offsetY } : null;
    showReadout();
  });
}
