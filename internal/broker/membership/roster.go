// Package membership shares the groups among the live workers.
//
// Ownership only spreads the work. Safety comes from compare-and-swap on each group's record, and from
// a worker starting nothing once its own heartbeat is overdue.
package membership

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/scaler/scaler/internal/broker/store"
)

// Catalog is the groups that a worker serves, each with the digest of its settings.
type Catalog map[string]string

func (c Catalog) encode() (digest string, data []byte) {
	// A map of strings always encodes, and with its keys in order.
	data, _ = json.Marshal(c)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12]), data
}

func loadCatalog(ctx context.Context, s *store.Store, digest string) (Catalog, error) {
	record, err := s.Load(ctx, store.Configs, digest)
	if err != nil {
		return nil, err
	}
	var catalog Catalog
	if err := json.Unmarshal(record.Data, &catalog); err != nil {
		return nil, fmt.Errorf("read catalog %s: %w", digest, err)
	}
	return catalog, nil
}

// heartbeat is a worker's record.
type heartbeat struct {
	ID    string        `json:"id"`
	Lease time.Duration `json:"lease"`
	// Format is the newest format of group record that the worker reads.
	Format  int    `json:"format"`
	Catalog string `json:"catalog"`
	Left    bool   `json:"left,omitempty"`
	// Number rises with each heartbeat. Term, if set, is how long after sending this one the worker may start anything.
	Number uint64        `json:"number,omitempty"`
	Term   time.Duration `json:"term,omitempty"`
	// Ousted is written by another worker. Lease is then what was left of it.
	Ousted bool `json:"ousted,omitempty"`
}

func (h heartbeat) gone() bool { return h.Left || h.Ousted }

// Member is a live worker.
type Member struct {
	ID      string
	Format  int
	Catalog Catalog
}

// Roster is the live workers at one moment. It is never changed.
type Roster []Member

// Live reports whether a worker is in the roster.
func (r Roster) Live(id string) bool {
	return slices.ContainsFunc(r, func(m Member) bool { return m.ID == id })
}

// Served reports whether any worker has the group in its configuration.
func (r Roster) Served(group string) bool {
	return slices.ContainsFunc(r, func(m Member) bool { return m.Catalog[group] != "" })
}

// Agreed reports whether every worker that serves the group has settings of this digest.
func (r Roster) Agreed(group, digest string) bool {
	return !slices.ContainsFunc(r, func(m Member) bool { return m.Catalog[group] != "" && m.Catalog[group] != digest })
}

// Assignee is the worker that should have a group: of those that serve it, or of all if none does, the first by
// rendezvous hash. A newer release outranks an older one, which could not read its records.
func (r Roster) Assignee(group string) string {
	served, groupHash := r.Served(group), hash(group)
	var best Member
	var bestRank uint64
	for _, member := range r {
		if served && member.Catalog[group] == "" {
			continue
		}
		rank := mix(hash(member.ID) ^ groupHash)
		if best.ID == "" || member.Format > best.Format || (member.Format == best.Format && rank > bestRank) {
			best, bestRank = member, rank
		}
	}
	return best.ID
}

func hash(text string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text))
	return mix(h.Sum64())
}

// mix spreads FNV's output, which barely differs between names like ci-1 and ci-2. Every release must agree on it.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Read returns the workers whose heartbeats are current at a time, for a program that is not one of them.
func Read(ctx context.Context, s *store.Store, now time.Time) (Roster, error) {
	records, err := s.LoadAll(ctx, store.Workers)
	if err != nil {
		return nil, err
	}
	var roster Roster
	catalogs := map[string]Catalog{}
	for _, record := range records {
		var beat heartbeat
		if json.Unmarshal(record.Data, &beat) != nil || beat.gone() || record.Time.Add(beat.Lease).Before(now) {
			continue
		}
		if catalogs[beat.Catalog] == nil {
			if catalogs[beat.Catalog], err = loadCatalog(ctx, s, beat.Catalog); err != nil {
				return nil, err
			}
		}
		roster = append(roster, Member{ID: beat.ID, Format: beat.Format, Catalog: catalogs[beat.Catalog]})
	}
	return roster, nil
}
