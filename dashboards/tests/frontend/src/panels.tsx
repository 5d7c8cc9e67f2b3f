// Panels on @grafana/ui's components. Grafana's own are part of its server, and not on npm.

import {
  dataLinksOverrideProcessor,
  displayNameOverrideProcessor,
  FieldColorModeId,
  type FieldConfigPropertyItem,
  FieldType,
  getFieldDisplayValues,
  identityOverrideProcessor,
  PanelPlugin,
  type PanelProps,
  standardFieldConfigEditorRegistry,
} from "@grafana/data";
import { setPluginImportUtils } from "@grafana/runtime";
import {
  BigValue,
  DataLinksContextMenu,
  TimeSeries,
  type UPlotConfigBuilder,
  useTheme2,
} from "@grafana/ui";
import { TableNG } from "@grafana/ui/unstable";
import { type ComponentType, useLayoutEffect } from "react";

function Notice({ children }: { children: string }) {
  const style = { display: "grid", placeItems: "center", height: "100%", opacity: 0.65 };
  return <div style={style}>{children}</div>;
}

function Stat({ data, options, fieldConfig, replaceVariables, timeRange, ...size }: PanelProps) {
  const theme = useTheme2();
  const [value] = getFieldDisplayValues({
    data: data.series,
    reduceOptions: options.reduceOptions,
    sparkline: options.graphMode !== "none",
    fieldConfig,
    replaceVariables,
    theme,
  });
  const tile = (
    <BigValue
      {...options}
      value={value.display}
      sparkline={value.sparkline && { ...value.sparkline, timeRange }}
      width={size.width}
      height={size.height}
      theme={theme}
      count={1}
      disableWideLayout={!options.wideLayout}
    />
  );
  if (!value.hasLinks || !value.getLinks) return tile;
  return <DataLinksContextMenu links={value.getLinks}>{() => tile}</DataLinksContextMenu>;
}

function Table({ data, options, width, height }: PanelProps) {
  const [frame] = data.series;
  if (!frame?.length) return <Notice>No data</Notice>;
  return <TableNG data={frame} width={width} height={height} cellHeight={options.cellHeight} />;
}

/** Annotations, as dashed lines in their colour. */
function Marks({ chart, data }: { chart: UPlotConfigBuilder; data: PanelProps["data"] }) {
  const theme = useTheme2();
  useLayoutEffect(() => {
    chart.addHook("draw", (plot) => {
      const { ctx, bbox } = plot;
      ctx.save();
      ctx.setLineDash([5, 5]);
      for (const { fields } of data.annotations ?? []) {
        const column = (name: string) => fields.find((it) => it.name === name)?.values ?? [];
        column("time").forEach((time, row) => {
          const x = plot.valToPos(time, "x", true);
          ctx.strokeStyle = theme.visualization.getColorByName(column("color")[row]);
          ctx.beginPath();
          ctx.moveTo(x, bbox.top);
          ctx.lineTo(x, bbox.top + bbox.height);
          ctx.stroke();
        });
      }
      ctx.restore();
    });
  }, [chart, data, theme]);
  return null;
}

function Chart({ data, options, timeRange, timeZone, width, height }: PanelProps) {
  const fields = data.series[0]?.fields ?? [];
  const lines = fields.filter((it) => it.type === FieldType.number && it.values.length);
  if (!lines.length) return <Notice>No data</Notice>;
  // Grafana's panel does not count the time field when it hands out the palette.
  lines.forEach((line, seriesIndex) => {
    line.state = { ...line.state, seriesIndex };
  });
  return (
    <TimeSeries
      key={data.annotations?.length}
      frames={data.series}
      structureRev={data.structureRev}
      legend={options.legend}
      {...{ timeRange, timeZone, width, height }}
    >
      {(chart) => <Marks chart={chart} data={data} />}
    </TimeSeries>
  );
}

function Absent() {
  return <Notice>This kind of panel is part of Grafana's server, and is not drawn here.</Notice>;
}

function setting(id: string, process: unknown = identityOverrideProcessor) {
  return { id, path: id, name: id, process, shouldApply: () => true } as FieldConfigPropertyItem;
}

/** Grafana drops a field's settings unless the panel declares them, and so does this. */
function plugin(panel: ComponentType<PanelProps>, mode: FieldColorModeId, custom: string[] = []) {
  // biome-ignore lint/correctness/useHookAtTopLevel: a method of the plugin, not a hook
  return new PanelPlugin(panel).useFieldConfig({
    standardOptions: { color: { defaultValue: { mode } } },
    useCustomConfig: (builder) => {
      for (const id of custom) builder.addCustomEditor(setting(id));
    },
  });
}

export function registerPanels(): void {
  standardFieldConfigEditorRegistry.setInit(() => [
    ...["unit", "min", "max", "decimals", "noValue"].map((id) => setting(id)),
    {
      ...setting("displayName", displayNameOverrideProcessor),
      settings: { expandTemplateVars: true },
    },
    setting("links", dataLinksOverrideProcessor),
    ...["color", "mappings", "thresholds"].map((id) => setting(id)),
  ]);
  const plugins: Record<string, PanelPlugin> = {
    stat: plugin(Stat, FieldColorModeId.Thresholds),
    table: plugin(Table, FieldColorModeId.Thresholds, [
      ...["width", "minWidth", "align", "cellOptions", "inspect"],
      ...["wrapText", "wrapHeaderText", "hideFrom.viz"],
    ]),
    timeseries: plugin(Chart, FieldColorModeId.PaletteClassic, [
      ...["drawStyle", "lineWidth", "fillOpacity", "showPoints", "pointSize", "spanNulls"],
      ...["stacking", "barAlignment", "barWidthFactor", "axisSoftMin", "axisSoftMax"],
    ]),
  };
  const find = (id: string) => {
    plugins[id] ??= new PanelPlugin(Absent);
    plugins[id].meta = { id, info: { version: "" } } as never;
    return plugins[id];
  };
  setPluginImportUtils({
    importPanelPlugin: async (id) => find(id),
    getPanelPluginFromCache: find,
  });
}
