// Axes and colours on a canvas.

const colourOf = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

/** Maps values from `low` to `high` onto pixels from `start` to `end`. */
export class Axis {
  constructor(low, high, start, end) {
    const margin = high > low ? 0 : Math.abs(low) / 100 || 1;
    Object.assign(this, { low: low - margin, high: high + margin, start, end });
  }

  pixel(value) {
    return this.start + ((value - this.low) / (this.high - this.low)) * (this.end - this.start);
  }

  value(pixel) {
    return this.low + ((pixel - this.start) / (this.end - this.start)) * (this.high - this.low);
  }

  /** Round values, at least `spacing` pixels apart. A clock's steps divide minutes and hours. */
  ticks(spacing, isClock = false) {
    const least = ((this.high - this.low) * spacing) / Math.abs(this.end - this.start);
    const decade = 10 ** Math.floor(Math.log10(least));
    const clockSteps = isClock && least > 10 ? [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400] : [];
    const step = [...clockSteps, ...[1, 2, 5, 10].map((factor) => factor * decade)].find((each) => each >= least);
    const first = Math.ceil(this.low / step);
    const count = Math.min(50, Math.floor(this.high / step) - first + 1) || 0;
    // One tick gives no scale, so a short axis takes the outermost two of a finer set.
    if (count < 2 && spacing > 8) {
      const finer = this.ticks(spacing / 2, isClock);
      return { step: finer.step, values: finer.values.filter((_, i, all) => i === 0 || i === all.length - 1) };
    }
    return { step, values: Array.from({ length: count }, (_, i) => (first + i) * step) };
  }
}

export const decimalsFor = (step) => Math.min(12, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)));

/** With as many digits as tell apart values `step` apart. */
export function numberText(value, step) {
  if (Math.abs(value) < step / 2) return '0';
  if (step < 1e5 && (step >= 1e-4 || Math.abs(value) >= 0.01)) return value.toFixed(decimalsFor(step));
  const digits = Math.floor(Math.log10(Math.abs(value)) + 1e-9) - Math.floor(Math.log10(step) + 1e-9);
  return value.toExponential(Math.min(15, Math.max(0, digits))).replace('+', '');
}

export class Pen {
  constructor(canvas) {
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.context = canvas.getContext('2d');
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = '11px system-ui, sans-serif';
    this.context.textBaseline = 'middle';
  }

  text(text, x, y, align = 'center', angle = 0) {
    const { context } = this;
    context.save();
    context.translate(x, y);
    context.rotate(angle);
    Object.assign(context, { fillStyle: colourOf('--dim'), textAlign: align });
    context.fillText(text, 0, 0);
    context.restore();
  }

  /** A point that is not finite breaks the line. */
  line(points, colour = '--line') {
    const { context } = this;
    context.beginPath();
    let isDown = false;
    for (const [x, y] of points) {
      const isFinite = Number.isFinite(x + y);
      if (isFinite) context[isDown ? 'lineTo' : 'moveTo'](x, y);
      isDown = isFinite;
    }
    context.strokeStyle = colourOf(colour);
    context.stroke();
  }

  frame(x, y) {
    this.line([[x.start, y.start], [x.end, y.start], [x.end, y.end], [x.start, y.end], [x.start, y.start]]);
  }

  ticksBelow(axis, y, { step, values }, text = numberText) {
    let free = -Infinity;
    for (const value of values) {
      const [x, label] = [axis.pixel(value), text(value, step)];
      const half = this.context.measureText(label).width / 2;
      if (x - half < free) continue;
      this.line([[x, y], [x, y + 4]], '--dim');
      this.text(label, Math.min(x, this.width - half), y + 13);
      free = x + half + 6;
    }
  }

  ticksLeft(axis, x, { step, values }) {
    for (const value of values) {
      this.line([[x - 4, axis.pixel(value)], [x, axis.pixel(value)]], '--dim');
      this.text(numberText(value, step), x - 7, axis.pixel(value), 'right');
    }
  }

  /** `shade(i, j)` is from 0 to 1, or NaN for no data. Cell (0, 0) starts at (x0, y0). */
  cells(nx, ny, shade, [x0, x1], [y0, y1], clip = null) {
    const image = new ImageData(nx, ny);
    for (let j = 0; j < ny; j += 1) {
      for (let i = 0; i < nx; i += 1) image.data.set(shadeColour(shade(i, j)), 4 * (j * nx + i));
    }
    const tile = Object.assign(document.createElement('canvas'), { width: nx, height: ny });
    tile.getContext('2d').putImageData(image, 0, 0);
    const { context } = this;
    context.save();
    if (clip) {
      context.beginPath();
      context.rect(clip[0].start, clip[1].end, clip[0].end - clip[0].start, clip[1].start - clip[1].end);
      context.clip();
    }
    // Cells smaller than a pixel are blended, so that none is skipped.
    context.imageSmoothingEnabled = nx > Math.abs(x1 - x0) || ny > Math.abs(y1 - y0);
    context.imageSmoothingQuality = 'high';
    context.transform(x1 - x0, 0, 0, y1 - y0, x0, y0);
    context.drawImage(tile, 0, 0, 1, 1);
    context.restore();
  }
}

const STOPS = [[8, 10, 40], [60, 30, 130], [170, 50, 120], [245, 130, 50], [255, 245, 170]];
const NO_DATA = [96, 100, 104, 255];
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (STOPS.length - 1);
  const [below, above] = STOPS.slice(Math.floor(place));
  return [...below.map((part, k) => part + (above[k] - part) * (place % 1)), 255];
});

function shadeColour(shade) {
  return Number.isNaN(shade) ? NO_DATA : PALETTE[Math.max(0, Math.min(255, Math.floor(shade * 256)))];
}
