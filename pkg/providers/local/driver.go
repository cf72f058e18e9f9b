package local

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/scaler/scaler/pkg/providers"
)

// batchSize is how many nodes are made or deleted on one admission.
const batchSize = 64

var (
	groupName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)
	stepKey   = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?$`)
)

// Driver returns the driver named "local".
func Driver() providers.Driver {
	return providers.Driver{
		Name: "local",
		Open: open,
		Can:  &providers.Capabilities{NamesMachines: true, TakesKey: true, OwnUserData: true},
		AccountFields: []providers.Field{
			{Name: "dir", Type: providers.Path, Required: true, Locates: true,
				Help: "The folder that holds one file a node, <dir>/<group>/<node id>.json. Workers on one host may share it."},
		},
		SpecFields: []providers.Field{
			{Name: "instanceType", Type: providers.String, InstanceType: true, Machine: true,
				Help: "A name for the size of node. Commands get it as $SCALER_INSTANCE_TYPE."},
			{Name: "bootTime", Type: providers.Span,
				Help: "How long a new node is pending."},
			{Name: "stock", Type: providers.Int,
				Help: "Sold out beyond this many live nodes of this instanceType in the group. Unlimited if absent."},
			{Name: "failCreates", Type: providers.Int,
				Help: "The group's first so many creates fail and can be retried."},
			{Name: "start", Type: providers.String, Private: true, Machine: true,
				Help: "A shell command, run once for each new node, which is ready when it exits with 0. It gets " +
					"$SCALER_GROUP, $SCALER_NODE_ID, $SCALER_NODE_NAME, $SCALER_NODE_FILE, $SCALER_INSTANCE_TYPE, " +
					"$SCALER_STEP and $SCALER_ACCOUNT."},
			{Name: "stop", Type: providers.String, Private: true,
				Help: "A shell command, run with the same variables as start for each node that is removed, failed " +
					"ones too. The node stays until it exits with 0."},
		},
		CheckSpec: checkSpec,
		WarnSpec:  warnSpec,
	}
}

type spec struct {
	InstanceType string             `json:"instanceType"`
	BootTime     providers.Duration `json:"bootTime"`
	Stock        *int               `json:"stock"`
	FailCreates  int                `json:"failCreates"`
	Start        string             `json:"start"`
	Stop         string             `json:"stop"`
}

func checkSpec(values providers.Values) []providers.Fault {
	var faults []providers.Fault
	for _, field := range []string{"instanceType", "start", "stop"} {
		var text map[string]string
		// A value of the wrong type is reported from the field's Type.
		if (providers.Values{field: values[field]}).Decode(&text) == nil && strings.ContainsRune(text[field], 0) {
			faults = append(faults, providers.Fault{Field: field, Message: "holds a NUL character, which no command can take"})
		}
	}
	return faults
}

type provider struct {
	account providers.Account
	dir     string

	mu      sync.Mutex
	folders map[string]*folder
}

func open(account providers.Account) (providers.Provider, error) {
	var settings struct {
		Dir string `json:"dir"`
	}
	if err := account.Values.Decode(&settings); err != nil {
		return nil, err
	}
	if settings.Dir == "" {
		return nil, providers.Errorf(providers.Permanent, "a local account needs a dir")
	}
	dir, err := filepath.Abs(settings.Dir)
	if err != nil {
		return nil, providers.Errorf(providers.Permanent, "find dir: %w", err)
	}
	return &provider{account: account, dir: dir, folders: map[string]*folder{}}, nil
}

// begin checks a call's group and waits for its admission, which also covers its first batch.
func (p *provider) begin(ctx context.Context, group providers.Group) (*folder, spec, error) {
	var s spec
	if !groupName.MatchString(group.Name) {
		return nil, s, providers.Errorf(providers.Permanent, "%q is not a valid group name", group.Name)
	}
	if err := group.Spec.Decode(&s); err != nil {
		return nil, s, err
	}
	if err := p.account.Admit(ctx); err != nil {
		return nil, s, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.folders[group.Name] == nil {
		p.folders[group.Name] = newFolder(p.account.Name, p.dir, group.Name)
	}
	return p.folders[group.Name], s, nil
}

// Observe implements [providers.Provider].
func (p *provider) Observe(ctx context.Context, group providers.Group, _ []providers.Followed) (providers.Observation, error) {
	f, _, err := p.begin(ctx, group)
	if err != nil {
		return providers.Observation{}, err
	}
	files, err := f.list(ctx)
	if err != nil {
		return providers.Observation{}, err
	}
	nodes := make([]providers.Node, len(files))
	for i, file := range files {
		if nodes[i], err = f.describe(file); err != nil {
			return providers.Observation{}, providers.Errorf(providers.Transient, "%w", err)
		}
	}
	return providers.Observation{Nodes: nodes, Details: map[string]string{"dir": f.nodes}}, nil
}

// Template implements [providers.Templater]. Only the start command knows a node's resources.
func (p *provider) Template(ctx context.Context, group providers.Group) (providers.Template, error) {
	_, s, err := p.begin(ctx, group)
	if err != nil {
		return providers.Template{}, err
	}
	return providers.Template{InstanceType: s.InstanceType}, nil
}
