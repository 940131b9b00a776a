// An image of the sky, as seen when lying with the head to the north.
import { Axis, numberText } from './plot.js';

const edges = ({ first, step, count }) => [first - step / 2, first + (count - 0.5) * step];

/** Returns a function that describes the cell under a point. */
export function drawPicture(pen, { l, m }, values, label, moment) {
  const side = Math.max(40, Math.min(pen.width - 190, pen.height - 68));
  const [left, top] = [Math.max(60, (pen.width - side) / 2 - 20), 26];
  const x = new Axis(...edges(l).sort((a, b) => a - b), left + side, left);
  const y = new Axis(...edges(m).sort((a, b) => a - b), top + side, top);
  const finite = values.filter(Number.isFinite);
  const range = finite.length > 0 ? [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b))) : [0, 1];
  const shades = new Axis(...range, 0, 1);
  pen.cells(l.count, m.count, (i, j) => shades.pixel(values[j * l.count + i]),
    edges(l).map((edge) => x.pixel(edge)), edges(m).map((edge) => y.pixel(edge)));
  pen.frame(x, y);
  const ticks = x.ticks(48);
  pen.ticksBelow(x, y.start, { ...ticks, values: ticks.values.reverse() });
  pen.text('l, to the east', left + side / 2, y.start + 30);
  pen.ticksLeft(y, left, y.ticks(48));
  pen.text('m, to the north', left - 48, top + side / 2, 'center', -Math.PI / 2);
  pen.text(moment, left + side / 2, 12);

  const key = new Axis(shades.low, shades.high, y.start, y.end);
  const keyLeft = left + side + 70;
  pen.cells(1, 64, (_, j) => j / 63, [keyLeft, keyLeft + 14], [key.start, key.end]);
  pen.ticksLeft(key, keyLeft, key.ticks(48));
  pen.text(`${label}; grey: no data`, keyLeft + 28, top + side / 2, 'center', -Math.PI / 2);

  return ({ offsetX, offsetY }) => {
    const [i, j] = [Math.round((x.value(offsetX) - l.first) / l.step), Math.round((y.value(offsetY) - m.first) / m.step)];
    if (i < 0 || i >= l.count || j < 0 || j >= m.count) return [];
    const [east, north, value] = [l.first + i * l.step, m.first + j * m.step, values[j * l.count + i]];
    const degrees = (angle) => `${(((angle * 180) / Math.PI + 360) % 360).toFixed(1)}°`;
    const sine = Math.hypot(east, north);
    return [
      `l ${numberText(east, Math.abs(l.step) / 10)}, m ${numberText(north, Math.abs(m.step) / 10)}`,
      sine <= 1 && `azimuth ${degrees(Math.atan2(east, north))}, elevation ${degrees(Math.acos(sine))}`,
      Number.isNaN(value) ? 'no data' : `${label} ${value.toPrecision(4)}`,
    ];
  };
}
