package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/simlock/simlock/api"
	"github.com/simlock/simlock/internal/service"
	"github.com/simlock/simlock/internal/version"
)

const jsonType = "application/json"

// useOurErrors sets a variable of huma's, which is its only way to change the form of an error.
var useOurErrors = sync.OnceFunc(func() { huma.NewError = refuseInput })

// newAPI starts from an empty config, since huma's default adds a docs page that loads from a CDN.
func newAPI(mux *http.ServeMux) huma.API {
	useOurErrors()
	settings := huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info:       &huma.Info{Title: "Simlock", Version: version.Version, Description: "Leases simulators, emulators and browsers."},
			Components: &huma.Components{SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}},
		},
		Formats: map[string]huma.Format{jsonType: {Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshal}},
	}
	settings.AllowAdditionalPropertiesByDefault = true
	return humago.New(mux, settings)
}

// unmarshal shows the validator a null as a value of no type. It would let a null pass for an absent key.
func unmarshal(data []byte, into any) error {
	// The validator goes through all of a list that is too long, at hundreds of times its size in memory.
	var lists struct{ Also []struct{} }
	if _ = json.Unmarshal(data, &lists); len(lists.Also) >= api.MaxDevicesPerRequest {
		return fmt.Errorf("also: expected array length <= %d", api.MaxDevicesPerRequest-1)
	}
	if err := json.Unmarshal(data, into); err != nil {
		return err
	}
	switch into := into.(type) {
	case *any: // The validator's turn, which comes first.
		fields, _ := (*into).(map[string]any)
		for name, value := range fields {
			if value == nil {
				fields[name] = struct{}{}
			}
		}
	case *ask, **renewal:
		var given map[string]any
		_ = json.Unmarshal(data, &given) // It has just been read as an object.
		body := reflect.TypeOf(into)
		for body.Kind() == reflect.Pointer {
			body = body.Elem()
		}
		return checkKeys(given, body)
	}
	return nil
}

func operation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary, Responses: map[string]*huma.Response{}}
}

// describe adds what every operation shares.
func (h *handler) describe(op *huma.Operation) {
	op.MaxBodyBytes, op.BodyReadTimeout = api.MaxFrameBytes, readTimeout
	op.Responses["default"] = response("A failure.", jsonType, schemaOf[failure](h))
	if op.Path != healthPath && op.Path != documentPath {
		op.Security = []map[string][]string{{"token": {}}}
	}
}

func response(description, mediaType string, schema *huma.Schema) *huma.Response {
	return &huma.Response{Description: description, Content: map[string]*huma.MediaType{mediaType: {Schema: schema}}}
}

func schemaOf[T any](h *handler) *huma.Schema {
	return h.routes.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

func (h *handler) addDocument() {
	document := sync.OnceValues(h.routes.OpenAPI().MarshalJSON)
	route(h, operation(http.MethodGet, documentPath, "getOpenApi", "This document"),
		func(context.Context, *service.Session, *struct{}) (*reply[json.RawMessage], error) {
			return answer[json.RawMessage](document())
		})
}
