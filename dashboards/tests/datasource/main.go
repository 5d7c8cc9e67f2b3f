// Command datasource answers panel queries as Grafana's ClickHouse plugin does, for the tests.
//
// It is made of the plugin's own parts: sqlds, which shapes rows into frames, and clickhouse-go.
// The first line of its input is a provisioned data source. Each further line is a request, which
// is answered by a line in the form of Grafana's /api/ds/query.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/log"
	"github.com/grafana/sqlds/v5"
)

type provisioned struct {
	UID            string            `json:"uid"`
	JSONData       json.RawMessage   `json:"jsonData"`
	SecureJSONData map[string]string `json:"secureJsonData"`
}

type request struct {
	FromMs     int64           `json:"from"`
	ToMs       int64           `json:"to"`
	IntervalMs int64           `json:"intervalMs"`
	Target     json.RawMessage `json:"target"`
}

func main() {
	backend.Logger = log.NewNullLogger()
	if err := serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(ctx context.Context, in io.Reader, out io.Writer) error {
	decoder, encoder := json.NewDecoder(in), json.NewEncoder(out)
	var source provisioned
	if err := decoder.Decode(&source); err != nil {
		return err
	}
	settings := backend.DataSourceInstanceSettings{
		UID:                     source.UID,
		JSONData:                source.JSONData,
		DecryptedSecureJSONData: source.SecureJSONData,
	}
	datasource := sqlds.NewDatasource(driver{})
	if _, err := datasource.NewDatasource(ctx, settings); err != nil {
		return err
	}
	for {
		var asked request
		if err := decoder.Decode(&asked); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		response, err := datasource.QueryData(ctx, &backend.QueryDataRequest{
			PluginContext: backend.PluginContext{DataSourceInstanceSettings: &settings},
			Queries: []backend.DataQuery{{
				RefID:     "A",
				JSON:      asked.Target,
				Interval:  time.Duration(asked.IntervalMs) * time.Millisecond,
				TimeRange: backend.TimeRange{From: time.UnixMilli(asked.FromMs), To: time.UnixMilli(asked.ToMs)},
			}},
		})
		if err != nil {
			return err
		}
		if err := encoder.Encode(response); err != nil {
			return err
		}
	}
}
