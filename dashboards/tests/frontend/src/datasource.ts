// The front half of the ClickHouse plugin: it fills in variables, and asks ../datasource.

import {
  type DataQueryRequest,
  type DataQueryResponse,
  type DataSourceInstanceSettings,
  LoadingState,
  type MetricFindValue,
  type PanelData,
} from "@grafana/data";
import { setDataSourceSrv, setRunRequest, toDataQueryResponse } from "@grafana/runtime";
import { type SceneObject, sceneGraph } from "@grafana/scenes";
import type { DataQuery } from "@grafana/schema";
import { from, map } from "rxjs";

type Query = DataQuery & { rawSql: string; format: number };

const TABLE_FORMAT = 1;
const CONDITIONAL = /\$__conditionalAll\(((?:[^(),]|\([^()]*\))*), \$(\w+)\)/g;

class ClickHouse {
  annotations = {};

  constructor(
    readonly uid: string,
    readonly type: string,
    private readonly scene: SceneObject,
  ) {}

  getRef() {
    return { uid: this.uid, type: this.type };
  }

  async query(request: DataQueryRequest<Query>): Promise<DataQueryResponse> {
    const results: Record<string, unknown> = {};
    for (const target of request.targets) {
      const body = JSON.stringify({
        seconds: [request.range.from.unix(), request.range.to.unix()],
        intervalMs: request.intervalMs,
        target: { ...target, rawSql: this.interpolate(target.rawSql) },
      });
      results[target.refId] = await (await fetch("/query", { method: "POST", body })).json();
    }
    return toDataQueryResponse({ data: { results } });
  }

  async metricFindQuery(query: Query, request: DataQueryRequest): Promise<MetricFindValue[]> {
    const target = { ...query, refId: "A", format: TABLE_FORMAT };
    const { data, error } = await this.query({ ...request, targets: [target] });
    if (error) throw new Error(error.message);
    return (data[0]?.fields[0]?.values ?? []).map((text: string) => ({ text, value: text }));
  }

  private interpolate(sql: string): string {
    const conditional = sql.replace(CONDITIONAL, (_, condition: string, name: string) => {
      const state = sceneGraph.lookupVariable(name, this.scene)?.state as { value: unknown };
      return ["", "$__all"].includes(String(state.value)) ? "1=1" : condition;
    });
    return sceneGraph.interpolate(this.scene, conditional);
  }
}

/** Makes the provisioned data source the only one that Grafana's runtime knows. */
export function connect(settings: DataSourceInstanceSettings, scene: SceneObject): void {
  const source = new ClickHouse(settings.uid, settings.type, scene);
  setDataSourceSrv({
    get: async () => source,
    getInstanceSettings: () => settings,
    getList: () => [{ ...settings, meta: { id: settings.type } }],
  } as never);
  setRunRequest((_, request) =>
    from(source.query(request as DataQueryRequest<Query>)).pipe(
      map(
        ({ data, error }): PanelData => ({
          state: error ? LoadingState.Error : LoadingState.Done,
          series: data,
          errors: error && [error],
          timeRange: request.range,
          request,
        }),
      ),
    ),
  );
}
