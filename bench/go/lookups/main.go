// Command lookups reads single rows of the table "t", by ReadRows or by SQL.
//
// Each line of its input is a JSON job. It answers with the number of rows that it read.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

const instance = "projects/local/instances/local"

type job struct {
	Way                  string // "read", "execute" or "prepare"
	Rows, Callers, Calls int
}

var (
	client    pb.BigtableClient
	bytesType = &pb.Type{Kind: &pb.Type_BytesType{BytesType: &pb.Type_Bytes{}}}
	newest    = &pb.RowFilter{Filter: &pb.RowFilter_CellsPerColumnLimitFilter{CellsPerColumnLimitFilter: 1}}
)

func main() {
	client = pb.NewBigtableClient(must(grpc.NewClient(os.Args[1],
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())))
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var j job
		must(0, input.Decode(&j))
		var callers sync.WaitGroup
		for range j.Callers {
			callers.Go(j.call)
		}
		callers.Wait()
		fmt.Println(j.Callers * j.Calls)
	}
}

func (j job) call() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	ctx = metadata.AppendToOutgoingContext(ctx, "x-goog-request-params", "name="+instance)
	var prepared []byte
	for range j.Calls {
		key := fmt.Appendf(nil, "row%09d", rand.IntN(j.Rows))
		if j.Way == "read" {
			check(key, must(client.ReadRows(ctx, &pb.ReadRowsRequest{
				TableName: instance + "/tables/t", Rows: &pb.RowSet{RowKeys: [][]byte{key}}, Filter: newest,
			})).Recv)
			continue
		}
		if j.Way == "prepare" || prepared == nil {
			prepared = must(client.PrepareQuery(ctx, &pb.PrepareQueryRequest{
				InstanceName: instance, Query: "SELECT * FROM t WHERE _key = @key",
				ParamTypes: map[string]*pb.Type{"key": bytesType},
			})).PreparedQuery
		}
		value := &pb.Value{Type: bytesType, Kind: &pb.Value_BytesValue{BytesValue: key}}
		check(key, must(client.ExecuteQuery(ctx, &pb.ExecuteQueryRequest{
			InstanceName: instance, PreparedQuery: prepared, Params: map[string]*pb.Value{"key": value},
		})).Recv)
	}
}

// check reads a stream to its end, which must hold the key and its kilobyte of cells.
func check[T proto.Message](key []byte, receive func() (T, error)) {
	var whole []byte
	for response, err := receive(); err != io.EOF; response, err = receive() {
		whole = append(whole, must(proto.Marshal(must(response, err)))...)
	}
	if len(whole) < 1000 || !bytes.Contains(whole, key) {
		log.Fatalf("the answer for %s is wrong", key)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
