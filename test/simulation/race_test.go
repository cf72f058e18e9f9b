//go:build race

package simulation

// A history runs one goroutine at a time, so the race detector finds little in it, at ten times the cost.
func init() { *seeds = 170 }
