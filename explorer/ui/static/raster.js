// A picture's pixels, on a canvas of their own under the plot. A step then leaves the axes and coastlines unpainted.
import { h } from "./dom.js";

/** @import { Box } from "./annotations.js" */
/** @import { Picture, Raster, Rectangle } from "./messages.js" */

export class RasterLayer {
  element = h("canvas.raster", { width: 1, height: 1 });
  /** It has one pixel for each of the raster's, with the first row at the top. */
  source = document.createElement("canvas");
  image = new ImageData(1, 1);
  /** @type {Raster | null} */
  raster = null;
  palette = "";
  /** The colour of each palette code. */
  rgba = new Uint32Array(256);
  /** Where the raster was last painted, or "" if it has not been. */
  paintedAt = "";

  /**
   * Takes a picture's raster, which `paint` then shows.
   * @param {Picture} picture
   */
  set({ raster, palette }) {
    if (raster === this.raster) return;
    this.raster = raster;
    this.paintedAt = "";
    if (!raster?.pixels.length) return;
    if (palette !== this.palette) {
      this.palette = palette;
      new Uint8Array(this.rgba.fill(0).buffer).set(palette ? palette.split(" ").flatMap(colourBytes) : []);
    }
    const { pixels } = raster;
    const [height = 1, width = 1] = pixels.shape;
    if (width !== this.image.width || height !== this.image.height) this.image = new ImageData(width, height);
    const colours = new Uint32Array(this.image.data.buffer);
    if (pixels instanceof Uint32Array) colours.set(pixels);
    else lookUp(new Uint8Array(pixels.buffer, pixels.byteOffset, pixels.length), this.rgba, colours);
    resized(this.source, width, height)?.putImageData(this.image, 0, 0);
  }

  /**
   * @param {{ width: number, height: number }} whole The size of the plot.
   * @param {Box} box Where its axes are.
   * @param {Rectangle} ranges The positions at the left, the right, the bottom and the top of those.
   */
  paint(whole, box, [xStart, xEnd, yStart, yEnd]) {
    const [x0, x1, y0, y1] = this.raster?.extent ?? [0, 0, 0, 0];
    const [width, height] = [box.right - box.left, box.bottom - box.top];
    const [across, up] = [width / (xEnd - xStart), height / (yEnd - yStart)];
    const [left, right] = [box.left + (x0 - xStart) * across, box.left + (x1 - xStart) * across];
    const [bottom, top] = [box.bottom - (y0 - yStart) * up, box.bottom - (y1 - yStart) * up];
    const ratio = devicePixelRatio;
    const place = [whole.width, whole.height, ratio, box.left, box.top, width, height, left, right, bottom, top];
    if (place.join() === this.paintedAt) return;
    this.paintedAt = place.join();
    Object.assign(this.element.style, { width: `${whole.width}px`, height: `${whole.height}px` });
    const context = resized(this.element, Math.round(whole.width * ratio), Math.round(whole.height * ratio));
    context?.clearRect(0, 0, this.element.width, this.element.height);
    if (!context || !this.raster?.pixels.length) return;
    context.save();
    context.scale(ratio, ratio);
    context.translate(0.5, 0.5); // Bokeh shifts its own canvas so, which keeps its lines sharp.
    context.beginPath();
    context.rect(box.left, box.top, width, height);
    context.clip();
    context.imageSmoothingEnabled = false;
    context.translate(left, bottom);
    context.scale(Math.sign(right - left), Math.sign(top - bottom));
    context.drawImage(this.source, 0, 0, Math.abs(right - left), Math.abs(top - bottom));
    context.restore();
  }
}

/**
 * The canvas's context. Setting a size, even the same, would make the browser allocate the canvas again.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function resized(canvas, width, height) {
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  return canvas.getContext("2d");
}

/**
 * A plain lookup is ten times as quick as Bokeh's colour mapper.
 * @param {Uint8Array} codes
 * @param {Uint32Array} rgba
 * @param {Uint32Array} colours
 */
function lookUp(codes, rgba, colours) {
  for (let at = 0; at < codes.length; at++) colours[at] = rgba[codes[at] ?? 0] ?? 0;
}

/**
 * Red, green, blue and alpha.
 * @param {string} colour As #rrggbb or #rrggbbaa.
 */
function colourBytes(colour) {
  return [1, 3, 5, 7].map((at) => Number.parseInt(colour.slice(at, at + 2) || "ff", 16));
}
