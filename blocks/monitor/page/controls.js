import { byId, html, show } from './format.js';

const token = byId('token');
const fields = new Map();

function takeTokenFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given) sessionStorage.setItem('token', given);
  // So that it shows in no screenshot and no bookmark.
  if (given) history.replaceState(null, '', location.pathname);
  token.value = sessionStorage.getItem('token') ?? '';
}
takeTokenFromLink();
addEventListener('hashchange', takeTokenFromLink);
token.addEventListener('change', () => sessionStorage.setItem('token', token.value.trim()));

async function post(path, makeBody, describe) {
  show('answer', 'Waiting for the pipeline');
  try {
    const headers = { Authorization: `Bearer ${token.value.trim()}`, 'Content-Type': 'application/json' };
    const response = await fetch(path, { method: 'POST', headers, body: JSON.stringify(makeBody()) });
    const [answer] = [await response.json()].flat();
    if (response.status === 401) throw new Error('Enter the token that the pipeline printed or was given');
    if (answer.error) throw new Error(answer.error);
    show('answer', describe(answer), ['applied', 'complete'].includes(answer.outcome) ? 'good' : 'busy');
  } catch (error) {
    show('answer', error.message, 'bad');
  }
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`'${text}' is not a number, a list, true or false`);
  }
}

// The field follows the pipeline's value, except while it holds an edit that has not been sent.
function offer(label, verb, value, send) {
  if (!fields.has(label)) {
    const input = html('input', { 'data-name': label });
    const form = html('form', {}, html('label', {}, html('span', {}, label), input), html('button', {}, verb));
    input.addEventListener('input', () => { input.dataset.edited = 'yes'; });
    form.addEventListener('submit', async (event) => {
      event.preventDefault();
      await send(input.value);
      if (verb === 'Set') delete input.dataset.edited;
    });
    byId('controls').append(form);
    fields.set(label, input);
  }
  const input = fields.get(label);
  if (!input.dataset.edited && input.value !== value) input.value = value;
}

function offerParameter(block, path, value) {
  if (path.length === 1 && value !== null && value.constructor === Object) {
    for (const [name, part] of Object.entries(value)) offerParameter(block, [...path, name], part);
    return;
  }
  const isText = typeof value === 'string';
  const nested = (text) => path.reduceRight((inner, key) => ({ [key]: inner }), isText ? text : parsed(text));
  const describe = ({ frame, time_utc: time }) =>
    `${block}: ${path.at(-1)} holds from frame ${frame}${time ? `, ${time} UTC` : ''}`;
  offer(`${block}: ${path.join('.')}`, 'Set', isText ? value : JSON.stringify(value), (text) =>
    post('change', () => ({ block, values: nested(text) }), describe));
}

function offerTrigger(block) {
  const describe = ({ outcome, files }) => [`${block}: ${outcome}`, ...files.map((file) => file.path)].join(' ');
  offer(`${block}: last seconds`, 'Dump', '1', (text) =>
    post('trigger', () => ({ block, duration_s: parsed(text) }), describe));
}

export function showControls(status) {
  for (const block of status.blocks) {
    for (const [name, value] of Object.entries(block.live)) offerParameter(block.name, [name], value);
    if (block.type === 'dump') offerTrigger(block.name);
  }
  byId('control-panel').hidden = fields.size === 0;
}
