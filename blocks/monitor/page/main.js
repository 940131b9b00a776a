import { showControls } from './controls.js';
import { byId, duration, percent, show, whole } from './format.js';
import { drawGraph } from './graph.js';
import { offerScopes, refreshScope } from './scope.js';

function showVerdicts(status) {
  const slow = status.blocks.find((block) => block.name === status.bottleneck);
  if (slow) show('bottleneck', `Bottleneck: ${slow.name}, ${percent(slow.recent.load)} busy`, 'busy');
  else show('bottleneck', 'No bottleneck', 'good');

  const losers = status.blocks.filter((block) => block.lost > 0 && !block.best_effort);
  const list = losers.map((block) => `${whole(block.lost)} ${block.lost_unit} at ${block.name}`).join(', ');
  if (losers.some((block) => block.recent.lost > 0)) show('loss', `Losing data: ${list}`, 'bad');
  else if (losers.length > 0) show('loss', `Lost earlier: ${list}`, 'busy');
  else show('loss', 'Nothing lost', 'good');

  const silent = status.blocks.filter(({ recent, finished }) =>
    recent.counters.packets_good === 0 && !finished && recent.reserve < 0.5);
  show('silence', silent.map((block) => `${block.name}: no good packets are coming`).join(', '), 'busy');
}

async function refreshStatus() {
  let status;
  try {
    status = await (await fetch('status', { signal: AbortSignal.timeout(5000) })).json();
  } finally {
    document.body.classList.toggle('offline', !status?.blocks);
    if (!status?.blocks) show('state', 'No answer: the pipeline has ended, or is out of reach');
  }
  const { number, count } = status.rank;
  const name = count ? `${status.name}, rank ${number} of ${count}` : status.name;
  document.title = `${name} - Bifrost`;
  show('name', name);
  show('state', `${status.state}, ${duration(status.seconds)}`);
  showVerdicts(status);
  drawGraph(byId('graph'), status);
  offerScopes(status);
  showControls(status);
}

// The next round starts only when this one is done, so a slow link just gets fewer.
async function repeat(round, milliseconds) {
  for (;;) {
    try {
      if (!document.hidden) await round();
    } catch (error) {
      console.debug(error);
    }
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

repeat(refreshStatus, 500);
repeat(refreshScope, 150);
