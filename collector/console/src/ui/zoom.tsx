import { select } from "d3-selection";
import { type D3ZoomEvent, type ZoomTransform, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { useKeys } from "../keys";
import { IconButton } from "./controls";
import type { Size } from "./size";

export interface Zoom {
  transform: ZoomTransform;
  /** Whether the person has moved the view since it was last placed. */
  moved: boolean;
  scaleBy(factor: number): void;
  panBy(x: number, y: number): void;
  place(x: number, y: number, scale: number): void;
  /** Pans to a part of the content if it is not all in view, and shrinks one that is too wide. */
  reveal(box: Size & { left: number; top: number }): void;
}

interface Options {
  scales: [number, number];
  /** What can be brought into view. */
  content: Size;
  /** Only this band of the element zooms, sideways, and the browser scrolls it up and down. */
  band?: { left: number; width: number };
}

/** Dragging and the wheel pan; a pinch, or the wheel with Ctrl or ⌘, zooms. */
export function useZoom(
  element: RefObject<HTMLElement | null>,
  { scales: [least, most], content, band }: Options,
): Zoom {
  const [view, setView] = useState({ transform: zoomIdentity, moved: false });
  const behaviour = useMemo(() => zoom<HTMLElement, unknown>(), []);
  const scrolls = band !== undefined;
  const left = band?.left ?? 0;
  behaviour.scaleExtent([least, most]).translateExtent([
    [left, 0],
    [left + content.width, content.height],
  ]);
  if (band)
    behaviour.extent([
      [left, 0],
      [left + band.width, content.height],
    ]);

  const actions = useMemo(() => {
    const target = () => select(element.current as HTMLElement);
    const touch = () => setView((old) => ({ ...old, moved: true }));
    return {
      scaleBy(factor: number) {
        behaviour.scaleBy(target(), factor);
        touch();
      },
      panBy(x: number, y: number) {
        behaviour.translateBy(target(), x, y);
        touch();
      },
      place(x: number, y: number, scale: number) {
        behaviour.transform(target(), zoomIdentity.translate(x, y).scale(scale));
        // Moving by nothing applies the bounds, which setting a transform does not.
        behaviour.translateBy(target(), 0, 0);
        setView((old) => ({ ...old, moved: false }));
      },
      reveal({ left, top, width, height }: Size & { left: number; top: number }) {
        const frame = element.current as HTMLElement;
        const { x, y, k } = zoomTransform(frame);
        const scale = Math.max(behaviour.scaleExtent()[0], Math.min(k, frame.clientWidth / width));
        const offset = (now: number, start: number, length: number, room: number) => {
          const [from, to] = [start * scale + now, (start + length) * scale + now];
          return from >= 0 && to <= room ? now : now + (room - from - to) / 2;
        };
        const moved = zoomIdentity.translate(
          offset(x, left, width, frame.clientWidth),
          offset(y, top, height, frame.clientHeight),
        );
        behaviour.transform(target(), moved.scale(scale));
        behaviour.translateBy(target(), 0, 0);
      },
    };
  }, [behaviour, element]);

  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const zooms = (event: MouseEvent) => event.ctrlKey || event.metaKey;
    behaviour
      .filter((event) => (event.type === "wheel" ? zooms(event) : !event.button))
      .wheelDelta((event) => -Math.max(-40, Math.min(40, event.deltaY)) / 100)
      .touchable(!scrolls)
      .clickDistance(4)
      .on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
        setView((old) => ({ transform, moved: old.moved || Boolean(sourceEvent) }));
      });
    select(target).call(behaviour).on("dblclick.zoom", null);
    if (scrolls) return;
    const pan = (event: WheelEvent) => {
      if (zooms(event)) return;
      event.preventDefault();
      const scale = zoomTransform(target).k;
      actions.panBy(-event.deltaX / scale, -event.deltaY / scale);
    };
    target.addEventListener("wheel", pan, { passive: false });
    return () => target.removeEventListener("wheel", pan);
  }, [behaviour, element, scrolls, actions]);

  return { ...view, ...actions };
}

export function ZoomButtons({
  zoom,
  fit,
  factor = 1.4,
}: {
  zoom: Zoom;
  fit: () => void;
  factor?: number;
}) {
  const closer = () => zoom.scaleBy(factor);
  const further = () => zoom.scaleBy(1 / factor);
  useKeys({ "+": closer, "=": closer, "-": further, "0": fit });
  return (
    <div class="zoom-buttons">
      <IconButton icon="minus" label="Zoom out" onClick={further} />
      <IconButton icon="plus" label="Zoom in" onClick={closer} />
      <IconButton icon="fit" label="Fit" onClick={fit} />
    </div>
  );
}
