package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/data"
	"github.com/grafana/grafana-plugin-sdk-go/data/sqlutil"
	"github.com/grafana/sqlds/v5"
)

type driver struct{}

func (driver) Connect(ctx context.Context, settings backend.DataSourceInstanceSettings, _ json.RawMessage) (*sql.DB, error) {
	var config struct {
		Host, Protocol, Username, DefaultDatabase string
		Port                                      int
	}
	if err := json.Unmarshal(settings.JSONData, &config); err != nil {
		return nil, err
	}
	options := clickhouse.Options{
		Addr: []string{net.JoinHostPort(config.Host, strconv.Itoa(config.Port))},
		Auth: clickhouse.Auth{
			Database: config.DefaultDatabase,
			Username: config.Username,
			Password: settings.DecryptedSecureJSONData["password"],
		},
		Compression: &clickhouse.Compression{Method: clickhouse.CompressionLZ4},
	}
	if config.Protocol == "http" {
		options.Protocol, options.Compression.Method = clickhouse.HTTP, clickhouse.CompressionGZIP
	}
	db := clickhouse.OpenDB(&options)
	return db, db.PingContext(ctx)
}

// Settings has a time-out, as the plugin's has, so the client sends max_execution_time.
func (driver) Settings(context.Context, backend.DataSourceInstanceSettings) sqlds.DriverSettings {
	return sqlds.DriverSettings{Timeout: 2 * time.Minute, FillMode: &data.FillMissing{Mode: data.FillModeNull}}
}

// Macros are those of the plugin that the dashboards use. Any other fails in ClickHouse.
func (driver) Macros() sqlds.Macros {
	moment := func(at time.Time) string { return fmt.Sprintf("toDateTime(%d)", at.Unix()) }
	seconds := func(query *sqlutil.Query) int { return max(1, int(query.Interval.Seconds())) }
	return sqlds.Macros{
		"fromTime": func(query *sqlutil.Query, _ []string) (string, error) {
			return moment(query.TimeRange.From), nil
		},
		"toTime": func(query *sqlutil.Query, _ []string) (string, error) {
			return moment(query.TimeRange.To), nil
		},
		"timeFilter": func(query *sqlutil.Query, column []string) (string, error) {
			from, to := moment(query.TimeRange.From), moment(query.TimeRange.To)
			return fmt.Sprintf("%[1]s >= %s AND %[1]s <= %[3]s", column[0], from, to), nil
		},
		"timeInterval": func(query *sqlutil.Query, column []string) (string, error) {
			return fmt.Sprintf("toStartOfInterval(toDateTime(%s), INTERVAL %d second)", column[0], seconds(query)), nil
		},
		"interval_s": func(query *sqlutil.Query, _ []string) (string, error) {
			return strconv.Itoa(seconds(query)), nil
		},
	}
}

// Converters cover only types that the plugin converts too. The last refuses all others.
func (driver) Converters() []sqlutil.Converter {
	return []sqlutil.Converter{
		scalar[string](`String|LowCardinality\(String\)`),
		scalar[*string](`Nullable\(String\)|LowCardinality\(Nullable\(String\)\)`),
		scalar[time.Time](`Date.*`),
		scalar[*time.Time](`Nullable\(Date.*`),
		scalar[bool](`Bool`),
		scalar[uint8](`UInt8`),
		scalar[*uint8](`Nullable\(UInt8\)`),
		scalar[uint32](`UInt32`),
		scalar[uint64](`UInt64`),
		scalar[*uint64](`Nullable\(UInt64\)`),
		scalar[int64](`Int64`),
		scalar[float64](`Float64`),
		scalar[*float64](`Nullable\(Float64\)`),
		converter[any](`(Array|Map|Tuple)\(.*`, data.FieldTypeJSON, func(value any) (any, error) {
			text, err := json.Marshal(value)
			return json.RawMessage(text), err
		}),
		converter[any](`.*`, data.FieldTypeString, func(value any) (any, error) {
			return nil, fmt.Errorf("a column of type %T: cast it, or check that the plugin converts it", value)
		}),
	}
}

func scalar[T any](clickhouseType string) sqlutil.Converter {
	var zero T
	return converter(clickhouseType, data.FieldTypeFor(zero), func(value T) (any, error) { return value, nil })
}

func converter[T any](clickhouseType string, field data.FieldType, convert func(T) (any, error)) sqlutil.Converter {
	return sqlutil.Converter{
		Name:           clickhouseType,
		InputTypeRegex: regexp.MustCompile("^(" + clickhouseType + ")$"),
		InputScanType:  reflect.TypeFor[*T](),
		FrameConverter: sqlutil.FrameConverter{
			FieldType:     field,
			ConverterFunc: func(scanned any) (any, error) { return convert(*scanned.(*T)) },
		},
	}
}
