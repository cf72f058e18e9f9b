package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// The stock model runs none of scaler's code. It is fitted to the statistics of SkyPilot's trace of V100 Spot stock in
// nine AWS zones: each had stock 17 to 90% of the time, a region 71 to 96%, and any zone 99.2%.
const (
	stockSeed = 1
	tick      = 195 * time.Second
	// The trace has 45 days. Outages have so long a tail that a run of that length says more of its seed than of the model.
	stockDays  = 100 * 45
	stockTicks = int(stockDays * 24 * time.Hour / tick)

	medianOutage, p90Outage = 29 * time.Minute, 270 * time.Minute
	// worldStock is the share of the time without a shortage in all regions at once.
	worldStock = 0.995

	// These two are assumptions: the trace has neither prices nor jobs.
	spotPrice = 0.4
	jobTicks  = 10
)

// regions has the share of the time that each is not short as a whole, and that each of its zones has stock.
var regions = []struct {
	stock float64
	zones []float64
}{{0.97, []float64{0.90, 0.80, 0.50}}, {0.85, []float64{0.75, 0.55, 0.30}}, {0.73, []float64{0.65, 0.45, 0.17}}}

// offering is a pool's member: whether it has stock at each tick, and its price as a share of on-demand's.
type offering struct {
	stock []bool
	price float64
}

// drawStock alternates exponential spells of stock with log-normal outages. There is none while within has none.
func drawStock(random *rand.Rand, share float64, within []bool) []bool {
	const z90 = 1.2816
	median, sigma := float64(medianOutage)/float64(tick), math.Log(float64(p90Outage)/float64(medianOutage))/z90
	meanSpell := median * math.Exp(sigma*sigma/2) * share / (1 - share)
	stock := slices.Clone(within)
	for at := 0.0; at < float64(len(stock)); {
		from := at + random.ExpFloat64()*meanSpell
		at = from + median*math.Exp(sigma*random.NormFloat64())
		clear(stock[min(int(from), len(stock)):min(int(at), len(stock))])
	}
	return stock
}

// serve starts a job at each tick, on the first member with stock. A job whose member runs out loses its machine, and
// starts again in the same way. It returns the shares of jobs that got a machine at once and that finished without
// ever waiting, and what a finished job cost against on-demand, lost work included.
func serve(pool []offering) (started, finished, cost float64) {
	jobs := stockTicks - 100*jobTicks
	for born := range jobs {
		for at, worked := born, 0; worked < jobTicks && at+jobTicks < stockTicks; at += worked {
			i := slices.IndexFunc(pool, func(o offering) bool { return o.stock[at] })
			if i < 0 {
				break
			}
			if at == born {
				started++
			}
			if worked = slices.Index(pool[i].stock[at:at+jobTicks], false); worked < 0 {
				worked = jobTicks
				finished++
			}
			cost += float64(worked) * pool[i].price
		}
	}
	return started / float64(jobs), finished / float64(jobs), cost / (finished * jobTicks)
}

func (*bench) stock(context.Context) error {
	random := rand.New(rand.NewPCG(stockSeed, 0))
	onDemand := offering{slices.Repeat([]bool{true}, stockTicks), 1}
	world := drawStock(random, worldStock, onDemand.stock)
	var zones []offering
	for _, region := range regions {
		regional := drawStock(random, region.stock/worldStock, world)
		for _, share := range region.zones {
			zones = append(zones, offering{drawStock(random, share/region.stock, regional), spotPrice})
		}
	}
	fmt.Printf("  A model, not a measurement: seed %d, %d days, jobs of %s, Spot at %.0f%% of on-demand, which never runs out\n",
		stockSeed, stockDays, jobTicks*tick, 100*spotPrice)
	for _, row := range []struct {
		name string
		pool []offering
	}{
		{"the worst zone", zones[8:]}, {"the best zone", zones[:1]}, {"the worst region", zones[6:]}, {"the best region", zones[:3]},
		{"a pool of nine zones", zones}, {"the worst zone, then on-demand", []offering{zones[8], onDemand}},
		{"nine zones, then on-demand", append(slices.Clone(zones), onDemand)},
	} {
		started, finished, cost := serve(row.pool)
		fmt.Printf("  %-31s %5.1f%% served at once, %5.1f%% finished without a wait, at %3.0f%% of the on-demand cost\n", row.name, 100*started, 100*finished, 100*cost)
	}
	return nil
}
