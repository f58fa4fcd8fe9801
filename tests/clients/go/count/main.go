// Command count increments a counter for each of the keys that it is given, until its input ends.
//
// It calls whichever of the addresses in NODES answers, and prints each sum. The client never
// repeats an increment, so any failed call ends the program.
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigtable"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

func main() {
	var state resolver.State
	for _, address := range strings.Split(os.Getenv("NODES"), ",") {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address})
	}
	nodes := manual.NewBuilderWithScheme("nodes")
	nodes.InitialState(state)
	connection := must(grpc.NewClient("nodes:///", grpc.WithResolvers(nodes), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials())))
	ctx := context.Background()
	config := bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}
	table := must(bigtable.NewClientWithConfig(ctx, "local", "local", config,
		option.WithGRPCConn(connection))).Open("t")

	running, stop := context.WithTimeout(ctx, 10*time.Minute)
	var counters sync.WaitGroup
	for _, key := range os.Args[1:] {
		counters.Go(func() {
			rule, sum := bigtable.NewReadModifyWrite(), uint64(0)
			rule.Increment("f", "n", 1)
			for running.Err() == nil {
				sum++
				row := must(table.ApplyReadModifyWrite(ctx, key, rule))
				if got := binary.BigEndian.Uint64(row["f"][0].Value); got != sum {
					log.Fatalf("%s is %d after %d increments", key, got, sum)
				}
			}
			fmt.Println(key, sum)
		})
	}
	must(io.ReadAll(os.Stdin))
	stop()
	counters.Wait()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
