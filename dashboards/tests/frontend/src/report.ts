// What the tests ask of a drawn dashboard.

import { FieldType, LoadingState } from "@grafana/data";
import { type SceneObject, sceneGraph, VizPanel } from "@grafana/scenes";

interface Drawn {
  title: string;
  type: string;
  /** The CSS selector of its element. */
  selector: string;
  errors: string[];
  fields: {
    name: string;
    values: unknown[];
    /** Of its first value that is not null: the row, its colour, and where a click leads. */
    row: number;
    color?: string;
    href?: string;
  }[];
}

function drawn(panel: VizPanel): Drawn | undefined {
  const { data } = sceneGraph.getData(panel).state;
  // Annotations that arrive first also count as done, but have no request.
  const isAnswered = data?.state === LoadingState.Done && data.request;
  if (!data || !(isAnswered || data.state === LoadingState.Error)) return undefined;
  const fields = panel.applyFieldConfig(data).series[0]?.fields ?? [];
  return {
    title: panel.state.title,
    type: panel.state.pluginId,
    selector: `[data-viz-panel-key="${panel.state.key}"]`,
    errors: (data.errors ?? []).map((it) => it.message ?? "an error"),
    fields: fields.map((field) => {
      const row = field.values.findIndex((it) => it !== null);
      const hasLink = row >= 0 && field.type !== FieldType.time;
      return {
        name: field.labels?.Series ?? field.name,
        values: field.values,
        row,
        color: field.display?.(field.values[row]).color,
        href: hasLink ? field.getLinks?.({ valueRowIndex: row })[0]?.href : undefined,
      };
    }),
  };
}

/** Every panel, or nothing while one is still waiting for its answer. */
export function report(scene: SceneObject): Drawn[] | undefined {
  const panels = sceneGraph.findAllObjects(scene, (it) => it instanceof VizPanel) as VizPanel[];
  const all = panels.map(drawn);
  return all.every((it) => it !== undefined) ? all : undefined;
}
