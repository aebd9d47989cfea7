// Turns the pointer's events on a plot into hovers, clicks and drags. Panning and the wheel are left to Bokeh.
import { svg } from "./dom.js";

/** @import { DragMode } from "./messages.js" */
/** @import { Point } from "./plot.js" */

/**
 * @typedef {object} PointerTarget
 * @property {() => DragMode} mode
 * @property {(event: PointerEvent) => { point: Point, isInside: boolean } | undefined} locate
 * @property {(point: Point | null) => void} hover
 * @property {(point: Point) => void} press
 * @property {(point: Point) => void} click
 * @property {(point: Point) => boolean} isOnHandle
 * @property {(point: Point) => void} moveHandle
 * @property {(mode: Exclude<DragMode, "pan">, from: Point, to: Point) => void} drag
 */

const CLICK_PX = 4; // A shorter drag is a click.

/**
 * @param {HTMLElement} area The outline of a drag is drawn in it.
 * @param {PointerTarget} target
 */
export function followPointer(area, target) {
  const outline = svg("svg", { class: "band" });
  area.append(outline);
  /** @type {{ point: Point, left: number, top: number, mode: DragMode | "handle" } | null} */
  let press = null;

  /** @param {PointerEvent} event */
  function offset(event) {
    const corner = area.getBoundingClientRect();
    return { left: event.clientX - corner.left, top: event.clientY - corner.top };
  }

  /** @param {PointerEvent} event */
  function pointInside(event) {
    const found = target.locate(event);
    return found?.isInside ? found.point : null;
  }

  /** @param {PointerEvent} event */
  function pressed(event) {
    const point = event.button ? null : pointInside(event);
    const mode = event.shiftKey ? "zoom" : point && target.isOnHandle(point) ? "handle" : target.mode();
    press = point && { point, ...offset(event), mode };
    if (press && press.mode !== "handle") target.press(press.point);
    if (!press || press.mode === "pan") return;
    event.stopPropagation(); // Bokeh would pan.
    area.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  function moved(event) {
    const point = pointInside(event);
    target.hover(press ? null : point);
    area.classList.toggle("onHandle", press ? press.mode === "handle" : Boolean(point && target.isOnHandle(point)));
    if (point && press?.mode === "handle") target.moveHandle(point);
    if (!press || press.mode === "pan" || press.mode === "handle") return;
    const { left, top } = offset(event);
    const rest = press.mode === "line" ? `L${left} ${top}` : `H${left}V${top}H${press.left}z`;
    outline.replaceChildren(svg("path", { d: `M${press.left} ${press.top}${rest}` }));
  }

  /** @param {PointerEvent} event */
  function released(event) {
    const [start, end] = [press, target.locate(event)];
    press = null;
    outline.replaceChildren();
    if (!start || !end) return;
    const { left, top } = offset(event);
    if (Math.hypot(left - start.left, top - start.top) < CLICK_PX) target.click(start.point);
    else if (start.mode !== "pan" && start.mode !== "handle") target.drag(start.mode, start.point, end.point);
  }

  area.addEventListener("pointerdown", pressed, true);
  area.addEventListener("pointermove", moved, true);
  area.addEventListener("pointerup", released, true);
  area.addEventListener("pointerleave", () => target.hover(null));
  area.addEventListener("dragstart", (event) => event.preventDefault());
}
