package hear

import (
	"maps"

	"github.com/scaler/scaler/internal/core/books"
	"github.com/scaler/scaler/pkg/providers"
)

// Templates keeps what the provider tells of the present specs, and of older ones that nodes were made from.
func Templates(b *books.Books, told map[string]providers.Template) {
	if told == nil {
		return
	}
	inUse := map[string]bool{}
	for kind := range b.Fleet.Kinds() {
		inUse[kind.Spec] = true
	}
	templates := maps.Clone(told)
	for id, known := range b.Cloud.Templates {
		switch template, again := told[id]; {
		case !again && (inUse[id] || b.Settings.Spec(id) != nil):
			templates[id] = known
		case len(template.Faults) > 0 && template.MilliCPU == 0 && known.MilliCPU != 0:
			// Limits and scaling from zero go by a node's size, so a look-up that fails does not take it away.
			known.Faults = template.Faults
			templates[id] = known
		}
	}
	b.Cloud.Templates, b.Templated = templates, true
}
