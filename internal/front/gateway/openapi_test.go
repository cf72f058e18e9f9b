package gateway

import (
	"bytes"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/scaler/scaler/internal/status"
	"github.com/scaler/scaler/pkg/events"
	"github.com/scaler/scaler/test/rigs/proctest"
)

type describedResponse struct {
	Ref     string `yaml:"$ref"`
	Headers map[string]struct{ Required bool }
	Content map[string]struct{ Schema yaml.Node }
}

type describedSchema struct {
	Properties map[string]describedSchema
	Items      *describedSchema
}

type description struct {
	Paths map[string]map[string]struct {
		Responses map[string]describedResponse
	}
	Components struct {
		Responses map[string]describedResponse
		Schemas   map[string]describedSchema
	}

	file     string
	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

var openAPI = sync.OnceValues(func() (*description, error) {
	file, err := filepath.Abs("../../../schemas/openapi.yaml")
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var tree any
	if err := yaml.Unmarshal(text, &tree); err != nil {
		return nil, err
	}
	d := &description{file: file, compiler: jsonschema.NewCompiler()}
	d.compiler.AssertFormat()
	if err := d.compiler.AddResource(file, tree); err != nil {
		return nil, err
	}
	return d, yaml.Unmarshal(text, d)
})

func describedPath(pattern string) string {
	return strings.NewReplacer("{$}", "", "...", "").Replace(pattern)
}

// conforms checks an answer's status, headers, media type and body, if its route is a described one.
func conforms(request *http.Request, response *httptest.ResponseRecorder) error {
	d, err := openAPI()
	if err != nil {
		return err
	}
	method, path, _ := strings.Cut(describedPath(request.Pattern), " ")
	method = strings.ToLower(method)
	operation, described := d.Paths[path][method]
	if !described {
		return nil
	}
	status := strconv.Itoa(response.Code)
	expected, listed := operation.Responses[status]
	if !listed {
		return fmt.Errorf("status %s is not listed", status)
	}
	escape := strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace
	pointer := "#/paths/" + escape(path) + "/" + method + "/responses/" + status
	if expected.Ref != "" {
		pointer, expected = expected.Ref, d.Components.Responses[filepath.Base(expected.Ref)]
	}
	for name, header := range expected.Headers {
		if header.Required && response.Header().Get(name) == "" {
			return fmt.Errorf("the header %s is missing", name)
		}
	}
	if response.Body.Len() == 0 && (request.Header.Get("Prefer") != "" || len(expected.Content) == 0) {
		return nil
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header().Get("Content-Type"))
	content, listed := expected.Content[mediaType]
	if !listed {
		return fmt.Errorf("the media type %q is not listed", mediaType)
	}
	if content.Schema.IsZero() {
		return nil
	}
	pointer += "/content/" + escape(mediaType) + "/schema"
	if mediaType != "application/x-ndjson" {
		return d.validate(pointer, response.Body.Bytes())
	}
	for line := range bytes.Lines(response.Body.Bytes()) {
		if err := d.validate(pointer, line); err != nil {
			return err
		}
	}
	return nil
}

func (d *description) validate(pointer string, body []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	schema, err := d.compiler.Compile(d.file + pointer)
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func TestTheDescriptionListsExactlyTheRoutes(t *testing.T) {
	d, err := openAPI()
	proctest.Must(t, err)
	var served, described []string
	for _, route := range slices.Concat(new(Gateway).routes(), new(Gateway).nodeRoutes()) {
		if route.path != "/ui/" {
			served = append(served, route.method+" "+describedPath(route.path))
		}
	}
	for path, operations := range d.Paths {
		for method := range operations {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(served)
	slices.Sort(described)
	if !slices.Equal(served, described) {
		t.Errorf("served:    %q\ndescribed: %q", served, described)
	}
}

func TestTheDescriptionListsExactlyTheKeys(t *testing.T) {
	d, err := openAPI()
	proctest.Must(t, err)
	for name, goType := range map[string]reflect.Type{
		"Problem": reflect.TypeFor[problem](), "Accepted": reflect.TypeFor[accepted](), "Alert": reflect.TypeFor[sentAlert](),
		"AlertReports": reflect.TypeFor[[]alertReport](), "Status": reflect.TypeFor[status.Shown](), "Standing": reflect.TypeFor[standing](),
	} {
		compareKeys(t, name, d.Components.Schemas[name], goType)
	}
}

func compareKeys(t *testing.T, where string, schema describedSchema, goType reflect.Type) {
	t.Helper()
	if schema.Items != nil {
		schema = *schema.Items
	}
	if schema.Properties == nil {
		return
	}
	if goType.Kind() != reflect.Struct {
		goType = goType.Elem()
	}
	var keys []string
	for _, field := range reflect.VisibleFields(goType) {
		// A node's own keys are described by a reference.
		referred := goType.Field(field.Index[0]).Type == reflect.TypeFor[events.Node]()
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" && !referred {
			keys = append(keys, key)
			compareKeys(t, where+"."+key, schema.Properties[key], field.Type)
		}
	}
	slices.Sort(keys)
	if described := slices.Sorted(maps.Keys(schema.Properties)); !slices.Equal(keys, described) {
		t.Errorf("%s has %q, and is described with %q", where, keys, described)
	}
}

func TestTheDescriptionTakesARequestInEitherForm(t *testing.T) {
	d, err := openAPI()
	proctest.Must(t, err)
	const content = "#/paths/~1v1~1groups~1%7Bgroup%7D~1requests/post/requestBody/content/application~1"
	proctest.Must(t, d.validate(content+"json/schema", []byte(addOne)))
	proctest.Must(t, d.validate(content+"cloudevents+json/schema", []byte(`{"specversion":"1.0","data":`+addOne+`}`)))
	if d.validate(content+"json/schema", []byte(`{"action":"grow"}`)) == nil {
		t.Error("it takes an unknown action")
	}
}
