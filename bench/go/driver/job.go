package main

import (
	"cmp"
	"context"
	"log"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
)

// workload mirrors Workload in workloads.py, which explains the fields.
type workload struct {
	Mix                  map[string]int
	Keys, Select         string
	Callers, Count, Span int
	Reverse, Vary        bool
	Hot, First           int
	Unit, Profile        string
	Rate                 float64
}

type job struct {
	Address  string
	Shape    shape
	Workload workload
	Seconds  float64

	table    *table
	client   pb.BigtableClient
	cursor   atomic.Int64
	refusals atomic.Int64
	zipf     zipfian
}

type result struct {
	Count    int     `json:"count"`
	Seconds  float64 `json:"seconds"`
	P50      float64 `json:"p50"`
	P99      float64 `json:"p99"`
	Refusals int64   `json:"refusals"`
	Error    string  `json:"error"`
}

// caller makes one call at a time.
type caller struct {
	*job
	ctx    context.Context
	random *rand.Rand
}

// An operation returns the number of rows that it covered, or zero when no work is left.
var operations = map[string]func(*caller) int{
	"load":              (*caller).load,
	"churn":             (*caller).churn,
	"insert":            (*caller).insert,
	"update":            func(c *caller) int { return c.update(c.liveRow()) },
	"increment":         (*caller).increment,
	"read":              (*caller).readKeys,
	"scan":              (*caller).scan,
	"read-modify-write": (*caller).readModifyWrite,
	"warm":              (*caller).warm,
	"audit":             (*caller).audit,
}

// Every job has its own seed, and the same jobs in the same order get the same seeds.
var seeds atomic.Uint64

func (j *job) run(ctx context.Context, stop *atomic.Bool) result {
	var mix []func(*caller) int
	for _, name := range slices.Sorted(maps.Keys(j.Workload.Mix)) {
		if operations[name] == nil {
			log.Fatalf("no operation is called %q", name)
		}
		mix = append(mix, slices.Repeat([]func(*caller) int{operations[name]}, j.Workload.Mix[name])...)
	}
	if j.Workload.Keys == "zipfian" || j.Workload.Keys == "latest" {
		j.zipf = newZipfian(j.rows())
	}
	var total result
	var latencies []time.Duration
	var lock sync.Mutex
	var turns atomic.Int64
	var callers sync.WaitGroup
	seed, start := seeds.Add(1), time.Now()
	for i := range j.Workload.Callers {
		c := &caller{j, ctx, rand.New(rand.NewPCG(seed, uint64(i)))}
		callers.Go(func() {
			defer catch(func(message string) {
				lock.Lock()
				defer lock.Unlock()
				total.Error = cmp.Or(total.Error, message)
				stop.Store(true)
			})
			for began := time.Now(); ; {
				if j.Workload.Rate > 0 {
					// A call that starts late counts its wait, so a stall hides no slow calls.
					began = start.Add(time.Duration(float64(turns.Add(1)) / j.Workload.Rate * 1e9))
					time.Sleep(time.Until(began))
				}
				var cancel context.CancelFunc
				c.ctx, cancel = context.WithTimeout(ctx, patience)
				rows := mix[c.random.IntN(len(mix))](c)
				cancel()
				if rows == 0 {
					return
				}
				if j.Workload.Unit != "row" {
					rows = 1
				}
				now := time.Now()
				lock.Lock()
				total.Count += rows
				latencies = append(latencies, now.Sub(began))
				lock.Unlock()
				if began = now; stop.Load() || now.Sub(start).Seconds() > j.Seconds {
					return
				}
			}
		})
	}
	callers.Wait()
	total.Seconds, total.Refusals = time.Since(start).Seconds(), j.refusals.Load()
	if slices.Sort(latencies); len(latencies) > 0 {
		total.P50 = latencies[len(latencies)/2].Seconds()
		total.P99 = latencies[len(latencies)*99/100].Seconds()
	}
	return total
}

// rows is how many of the loaded rows the job chooses among.
func (j *job) rows() int {
	if j.Workload.Hot > 0 {
		return min(j.Workload.Hot, j.table.Rows)
	}
	return j.table.Rows
}

// next claims the next rows in order, which no other caller gets.
func (j *job) next(rows int) int { return int(j.cursor.Add(int64(rows))) - rows }

func (c *caller) row() int {
	switch c.Workload.Keys {
	case "sequential":
		return c.next(1) % c.rows()
	case "zipfian":
		return c.Workload.First + int(scramble(uint64(c.zipf.rank(c.random)+1))%uint64(c.rows()))
	case "latest":
		return int(c.table.complete.Load()) - 1 - c.zipf.rank(c.random)
	}
	return c.random.IntN(c.rows())
}

func (c *caller) liveRow() int {
	row := c.row()
	for c.table.deleted[row] {
		row = (row + 1) % c.table.Rows
	}
	return row
}

// zipfian holds the cumulative weights of ranks, with YCSB's exponent.
type zipfian []float64

func newZipfian(ranks int) zipfian {
	weights, sum := make(zipfian, ranks), 0.0
	for rank := range weights {
		sum += math.Pow(float64(rank+1), -0.99)
		weights[rank] = sum
	}
	return weights
}

func (z zipfian) rank(random *rand.Rand) int {
	rank, _ := slices.BinarySearch(z, random.Float64()*z[len(z)-1])
	return rank
}
