package kit

import (
	"math"
	"slices"

	"github.com/scaler/scaler/pkg/providers"
)

const (
	// maxPasses is how often a list of several pages is read in the hope that it holds still.
	maxPasses = 5
	// maxPages stops a server whose pages never end.
	maxPages = 5000
)

// Page is one page of a list that is cut by position.
type Page[T any] struct {
	Items []T
	// Total is the length of the whole list, or zero if the API does not tell.
	Total int
	Last  bool
}

// Pages is a list whose pages are numbered from 1.
type Pages[T any, ID comparable] struct {
	// Of names the items, in the plural.
	Of   string
	ID   func(T) ID
	Read func(number int) (Page[T], error)
}

// All returns every item that was in the list throughout the call.
//
// When an item leaves a page that has been read, another slides onto that page unseen, and if a third is made
// meanwhile even the total looks right. But a pass that shows all the items of the one before proves that none of
// those left during it, so the earlier pass hid nothing, and the later one has all that it had.
func (p Pages[T, ID]) All() ([]T, error) {
	var earlier *pass[T, ID]
	for range maxPasses {
		read, err := p.readAll(earlier != nil)
		if err != nil {
			return nil, err
		}
		covers := earlier != nil && !slices.ContainsFunc(earlier.items, func(item T) bool { return !read.ids[p.ID(item)] })
		if len(read.items) >= read.total && (read.pages == 1 || covers) {
			return read.items, nil
		}
		earlier = read
	}
	return nil, providers.Errorf(providers.Busy, "list %s: the pages did not add up in %d readings, as %[1]s keep leaving", p.Of, maxPasses)
}

// pass is one reading of all pages.
type pass[T any, ID comparable] struct {
	items []T
	ids   map[ID]bool
	pages int
	// total is the least that any page gave as the list's length.
	total int
}

func (p Pages[T, ID]) readAll(repeat bool) (*pass[T, ID], error) {
	read := &pass[T, ID]{ids: map[ID]bool{}, total: math.MaxInt}
	for read.pages < maxPages {
		read.pages++
		page, err := p.Read(read.pages)
		if IsKind(err, providers.Transient) && (repeat || read.pages > 1) {
			// If each failure threw away all that was read, a long list would never get through a flaky API.
			page, err = p.Read(read.pages)
		}
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			if id := p.ID(item); !read.ids[id] {
				read.ids[id], read.items = true, append(read.items, item)
			}
		}
		if read.total = min(read.total, page.Total); page.Last {
			return read, nil
		}
	}
	return nil, providers.Errorf(providers.Transient, "list %s: the list has not ended after %d pages", p.Of, maxPages)
}
