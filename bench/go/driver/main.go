// Command driver puts load on any server of the Bigtable API, and checks every cell it reads.
//
// Each line of its input is a JSON list of jobs, which run side by side until the first of them
// is done. It answers with a line of results. A wrong answer or a failed call ends the jobs.
package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// The deadline of each operation, which a server must track as it does a real client's.
const patience = 5 * time.Minute

var (
	authority   = flag.String("ca", "", "use TLS, trusting the certificates in this file")
	token       = flag.String("token-file", "", "send the bearer token in this file")
	connections = map[[2]string]*grpc.ClientConn{}
	tables      = map[string]*table{}
)

func main() {
	log.SetFlags(0)
	defer catch(func(message string) { log.Fatal(message) })
	textFile := flag.String("text", "", "the file that values are cut from")
	flag.Parse()
	text = must(os.ReadFile(*textFile))
	debug.SetGCPercent(400) // The driver shares its cores with the server.

	input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var jobs []*job
		if err := input.Decode(&jobs); err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if err := output.Encode(runTogether(jobs)); err != nil {
			log.Fatal(err)
		}
	}
}

func runTogether(jobs []*job) []result {
	ctx := headers()
	for _, j := range jobs {
		connection := connect(j.Address, j.Workload.Profile)
		if tables[j.Shape.Name] == nil {
			tables[j.Shape.Name] = createTable(ctx, connection, j.Shape)
		}
		j.table, j.client = tables[j.Shape.Name], pb.NewBigtableClient(connection)
	}
	results := make([]result, len(jobs))
	var stop atomic.Bool
	var running sync.WaitGroup
	for i, j := range jobs {
		running.Go(func() {
			results[i] = j.run(routed(ctx, j), &stop)
			stop.Store(true)
		})
	}
	running.Wait()
	return results
}

func headers() context.Context {
	features := must(proto.Marshal(&pb.FeatureFlags{ReverseScans: true, RetryInfo: true}))
	pairs := []string{"bigtable-features", base64.URLEncoding.EncodeToString(features)}
	if *token != "" {
		pairs = append(pairs, "authorization", "Bearer "+strings.TrimSpace(string(must(os.ReadFile(*token)))))
	}
	return metadata.AppendToOutgoingContext(context.Background(), pairs...)
}

// routed adds the headers by which Google's clients say who they are and where a call should go.
func routed(ctx context.Context, j *job) context.Context {
	route := "table_name=" + url.QueryEscape(j.table.path) + "&app_profile_id=" + j.Workload.Profile
	return metadata.AppendToOutgoingContext(ctx,
		"google-cloud-resource-prefix", j.table.path,
		"x-goog-request-params", route,
		"x-goog-api-client", "gl-go/"+strings.TrimPrefix(runtime.Version(), "go")+" grpc/"+grpc.Version)
}

// Each app profile stands for a client of its own, so it has a connection of its own.
func connect(address, profile string) *grpc.ClientConn {
	client := [2]string{address, profile}
	if connections[client] == nil {
		security := insecure.NewCredentials()
		if *authority != "" {
			security = must(credentials.NewClientTLSFromFile(*authority, ""))
		}
		connections[client] = must(grpc.NewClient(address,
			grpc.WithTransportCredentials(security),
			grpc.WithNoProxy(),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256<<20))))
	}
	return connections[client]
}

type failure string

func fail(format string, arguments ...any) { panic(failure(fmt.Sprintf(format, arguments...))) }

// catch is deferred, and passes on the message of a call to fail.
func catch(report func(message string)) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		report(string(cause))
	default:
		panic(cause)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		fail("%v", err)
	}
	return value
}
