// The tour of ../tour.txt, with Google's Go client.
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigtable"
	"google.golang.org/api/option"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

var ctx = context.Background()

func main() {
	log.SetFlags(log.Lshortfile)
	admin := must(bigtable.NewAdminClient(ctx, "local", "local"))
	config := bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}
	// The connection that the client makes for an emulator takes no response over 4 MiB.
	connection := must(grpc.NewClient(os.Getenv("BIGTABLE_EMULATOR_HOST"),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256<<20))))
	client := must(bigtable.NewClientWithConfig(ctx, "local", "local", config,
		option.WithGRPCConn(connection)))
	pages := client.Open("pages")

	check(admin.CreateTableFromConf(ctx, &bigtable.TableConf{
		TableID:   "pages",
		SplitKeys: []string{"m"},
		ColumnFamilies: map[string]bigtable.Family{
			"cells": {GCPolicy: bigtable.MaxVersionsPolicy(2)},
			"old":   {GCPolicy: bigtable.NoGcPolicy()},
		},
	}))
	check(admin.CreateColumnFamily(ctx, "pages", "extra"))
	check(admin.DeleteColumnFamily(ctx, "pages", "old"))
	say("tables", must(admin.Tables(ctx))...)
	families := map[string]bool{}
	for _, family := range must(admin.TableInfo(ctx, "pages")).FamilyInfos {
		families[family.Name] = true
	}
	say("families", slices.Sorted(maps.Keys(families))...)

	keys := []string{"a1", "a2", "b1", "m1", "z1"}
	var mutations []*bigtable.Mutation
	for _, key := range keys {
		mutations = append(mutations, set("cells", 1000, []byte("was-"+key)))
	}
	for _, err := range must(pages.ApplyBulk(ctx, keys, mutations)) {
		check(err)
	}
	check(pages.Apply(ctx, "a1", set("cells", 2000, []byte("newer"))))

	newest := bigtable.RowFilter(
		bigtable.ChainFilters(bigtable.ColumnFilter("n.*"), bigtable.LatestNFilter(1)))
	say("filtered", scan(pages, bigtable.PrefixRange("a"), cells, newest)...)
	all := bigtable.InfiniteRange("")
	say("reversed", scan(pages, all, rowKey, bigtable.ReverseScan(), bigtable.LimitRows(3))...)

	statement := must(client.PrepareStatement(ctx,
		"SELECT CAST(cells['name'] AS STRING) FROM pages WHERE _key < @stop",
		map[string]bigtable.SQLType{"stop": bigtable.BytesSQLType{}}))
	var names []string
	bound := must(statement.Bind(map[string]any{"stop": []byte("b")}))
	check(bound.Execute(ctx, func(row bigtable.ResultRow) bool {
		names = append(names, "")
		return row.GetByIndex(0, &names[len(names)-1]) == nil
	}))
	if !slices.Equal(names, []string{"newer", "was-a2"}) {
		log.Panic(names)
	}

	var matched [2]bool
	for i := range matched {
		swap := bigtable.NewCondMutation(
			bigtable.ChainFilters(bigtable.LatestNFilter(1), bigtable.ValueFilter("was-b1")),
			set("cells", 2000, []byte("swapped")), nil)
		check(pages.Apply(ctx, "b1", swap, bigtable.GetCondMutationResult(&matched[i])))
	}
	fmt.Println("conditions:", matched[0], matched[1])
	say("changed", scan(pages, bigtable.SingleRow("b1"), cells, newest)...)

	increment := func(amount int64) uint64 {
		rule := bigtable.NewReadModifyWrite()
		rule.Increment("extra", "hits", amount)
		return binary.BigEndian.Uint64(must(pages.ApplyReadModifyWrite(ctx, "m1", rule))["extra"][0].Value)
	}
	fmt.Println("counter:", increment(5), increment(-2))

	refusal := pages.Apply(ctx, "a1", set("old", 1000, nil))
	say("missing family", code.Code(status.Code(refusal)).String())

	check(admin.CreateBackup(ctx, "pages", "local-c1", "nightly", time.Now().Add(24*time.Hour)))

	large := bytes.Repeat([]byte("0123456789"), 10<<20)
	check(pages.Apply(ctx, "a3", set("extra", 1000, large)))
	read := must(pages.ReadRow(ctx, "a3"))["extra"][0].Value
	verdict := map[bool]string{true: "intact", false: "changed"}[bytes.Equal(read, large)]
	fmt.Printf("large value: %d bytes, %s\n", len(read), verdict)

	say("splits", must(pages.SampleRowKeys(ctx))...)
	check(admin.DropRowRange(ctx, "pages", "a"))
	say("after dropping a prefix", scan(pages, all, rowKey)...)

	check(admin.DeleteTable(ctx, "pages"))
	check(admin.RestoreTable(ctx, "restored", "local-c1", "nightly"))
	say("restored", scan(client.Open("restored"), all, rowKey)...)
	say("tables", must(admin.Tables(ctx))...)
}

func set(family string, at bigtable.Timestamp, value []byte) *bigtable.Mutation {
	mutation := bigtable.NewMutation()
	mutation.Set(family, "name", at, value)
	return mutation
}

func scan(
	table *bigtable.Table, rows bigtable.RowSet, show func(bigtable.Row) []string,
	options ...bigtable.ReadOption,
) (words []string) {
	check(table.ReadRows(ctx, rows, func(row bigtable.Row) bool {
		words = append(words, show(row)...)
		return true
	}, options...))
	return words
}

func rowKey(row bigtable.Row) []string { return []string{row.Key()} }

func cells(row bigtable.Row) (words []string) {
	for _, cell := range row["cells"] {
		words = append(words, cell.Row+"="+string(cell.Value))
	}
	return words
}

func say(step string, words ...string) { fmt.Printf("%s: %s\n", step, strings.Join(words, " ")) }

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
