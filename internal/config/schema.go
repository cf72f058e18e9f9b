package config

import (
	"bytes"
	"encoding/json"

	"github.com/scaler/scaler/pkg/providers"
)

// Schema returns a JSON Schema for the configurations that [Parse] reads with these drivers. It describes the
// usual spelling of each key and value; Parse accepts more spellings, and also checks how settings fit together.
func Schema(drivers []providers.Driver) []byte {
	root := fileKeys.schema()
	root.Dialect, root.Title = "https://json-schema.org/draft/2020-12/schema", "scaler worker configuration"
	root.PatternProperties = map[string]schema{"^" + anchorPrefix: {Description: "A place for YAML anchors."}}
	root.Definitions = map[string]schema{"group": groupKeys.schema(), "account": accountSchema(drivers), "spec": specSchema(drivers), "fallback": fallbackSchema(drivers)}

	hasMax := schema{Type: types{"object"}, Required: []string{"max"}}
	root.If = &schema{Required: []string{"defaults"}, Properties: map[string]schema{"defaults": hasMax}}
	root.Else = &schema{Properties: map[string]schema{"groups": mappingOf(hasMax)}}

	var indented bytes.Buffer
	_ = json.Indent(&indented, encode(root), "", "  ") // it fails only on invalid JSON
	return append(indented.Bytes(), '\n')
}

func accountSchema(drivers []providers.Driver) schema {
	account := accountKeys.schema()
	account.AdditionalProperties = nil // each driver closes the list
	account.Properties["provider"] = schema{Description: account.Properties["provider"].Description, Enum: driverNames(drivers...)}
	for _, driver := range drivers {
		own := fieldsSchema(driver.AccountFields)
		for _, name := range accountKeys.names {
			own.Properties[name] = schema{}
		}
		if !driver.Cloud {
			own.Properties["endpoint"] = schema{Not: &schema{}}
		}
		for _, field := range driver.AccountFields {
			if field.Required {
				own.Required = append(own.Required, field.Name)
			}
		}
		uses := schema{Required: []string{"provider"}, Properties: map[string]schema{"provider": {Enum: driverNames(driver)}}}
		account.AllOf = append(account.AllOf, schema{If: &uses, Then: &own})
	}
	return account
}

// specSchema accepts any driver's spec, as a schema cannot follow a group to its account. It requires no field,
// as that may come from defaults.
func specSchema(drivers []providers.Driver) schema {
	var spec schema
	for _, driver := range drivers {
		own := fieldsSchema(driver.SpecFields)
		own.Title = driver.Name
		spec.AnyOf = append(spec.AnyOf, own)
	}
	return spec
}

func fallbackSchema(drivers []providers.Driver) schema {
	fallback := specSchema(drivers)
	for _, own := range fallback.AnyOf {
		if _, taken := own.Properties[priceKey]; !taken {
			own.Properties[priceKey] = price.schema.described("The cost of a node-hour. Default the group's.")
		}
	}
	return fallback
}

func fieldsSchema(fields []providers.Field) schema {
	s := closedMapping()
	if fields == nil {
		s.AdditionalProperties = nil
	}
	for _, field := range fields {
		s.Properties[field.Name] = fieldKind(field).schema.described(field.Help)
	}
	return s
}

// schema is the part of JSON Schema that the configuration needs.
type schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Reference   string `json:"$ref,omitempty"`

	Type             types    `json:"type,omitempty"`
	Enum             []string `json:"enum,omitempty"`
	Const            *bool    `json:"const,omitempty"`
	Pattern          string   `json:"pattern,omitempty"`
	MinLength        int      `json:"minLength,omitempty"`
	MaxLength        int      `json:"maxLength,omitempty"`
	Minimum          *int64   `json:"minimum,omitempty"`
	ExclusiveMinimum *int64   `json:"exclusiveMinimum,omitempty"`
	Maximum          *int64   `json:"maximum,omitempty"`
	Items            *schema  `json:"items,omitempty"`
	MinItems         int      `json:"minItems,omitempty"`
	UniqueItems      bool     `json:"uniqueItems,omitempty"`

	Required             []string          `json:"required,omitempty"`
	MinProperties        int               `json:"minProperties,omitempty"`
	PropertyNames        *schema           `json:"propertyNames,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
	PatternProperties    map[string]schema `json:"patternProperties,omitempty"`
	AdditionalProperties json.RawMessage   `json:"additionalProperties,omitempty"` // false, or a schema

	AllOf       []schema          `json:"allOf,omitempty"`
	AnyOf       []schema          `json:"anyOf,omitempty"`
	OneOf       []schema          `json:"oneOf,omitempty"`
	Not         *schema           `json:"not,omitempty"`
	If          *schema           `json:"if,omitempty"`
	Then        *schema           `json:"then,omitempty"`
	Else        *schema           `json:"else,omitempty"`
	Definitions map[string]schema `json:"$defs,omitempty"`
}

type types []string

// MarshalJSON writes a single type without a list.
func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

func (s schema) described(help string) schema {
	s.Description = help
	return s
}

func (s schema) orOff() schema {
	return schema{AnyOf: []schema{s, {Enum: []string{"off"}}, {Const: new(false)}}}
}

func reference(definition string) schema { return schema{Reference: "#/$defs/" + definition} }

func arrayOf(item schema) schema { return schema{Type: types{"array"}, Items: &item} }

func mappingOf(member schema) schema {
	return schema{Type: types{"object", "null"}, AdditionalProperties: encode(member)}
}

func closedMapping() schema {
	return schema{Type: types{"object", "null"}, Properties: map[string]schema{}, AdditionalProperties: encode(false)}
}

// named is a mapping of at least least accounts or groups.
func named(member schema, least int) schema {
	s := mappingOf(member)
	s.Type, s.PropertyNames, s.MinProperties = types{"object"}, &schema{Pattern: namePattern}, least
	return s
}
