package httpapi

import (
	"cmp"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/simlock/simlock/api"
)

// Wanted is api.Want under HTTP's names. It is exported because huma skips an unexported embedded type.
type Wanted struct {
	Platform      string `json:"platform"`
	Model         string `json:"device,omitempty"`
	Class         string `json:"class,omitempty"`
	OSVersion     string `json:"os,omitempty" minLength:"1" maxLength:"256" doc:"A version, or a range such as '>=18 <26'. Default: the newest installed."`
	ImageTag      string `json:"imageTag,omitempty"`
	DeviceMode    string `json:"mode,omitempty"`
	Full          bool   `json:"full,omitempty" doc:"The same as mode full."`
	Baseline      string `json:"baseline,omitempty"`
	Prepare       bool   `json:"prepare,omitempty"`
	AllowDownload bool   `json:"allowDownload,omitempty"`
}

// ask is api.LeaseRequest under HTTP's names. It has no requester and no scope: the token is both.
type ask struct {
	Wanted
	Count     int        `json:"count,omitempty"`
	Also      []Wanted   `json:"also,omitempty" nullable:"false" maxItems:"63" doc:"Further devices, one for each entry."`
	Name      string     `json:"name,omitempty"`
	Label     string     `json:"label,omitempty"`
	RunID     string     `json:"runId,omitempty"`
	Requires  []string   `json:"requires,omitempty"`
	Priority  int        `json:"priority,omitempty"`
	NoWait    bool       `json:"noWait,omitempty"`
	TimeoutMs api.Millis `json:"timeoutMs,omitempty" minimum:"1" multipleOf:"1" doc:"Limit on time in the queue. Default: none."`
	TTLMs     api.Millis `json:"ttlMs,omitempty" minimum:"1" multipleOf:"1" doc:"How long the lease lasts without a renew. Default: lease.defaultTtlMs."`
}

// TransformSchema gives each field that has no doc of its own the socket's doc and rules. It serves ask too.
func (Wanted) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	socket := huma.SchemaFromType(huma.NewMapRegistry("#/", huma.DefaultSchemaNamer), reflect.TypeFor[api.LeaseRequest]())
	renamed := map[string]string{"device": "model", "mode": "deviceMode"}
	for name, property := range schema.Properties {
		if property.Description == "" {
			schema.Properties[name] = socket.Properties[cmp.Or(renamed[name], name)]
		}
	}
	schema.PrecomputeMessages()
	return schema
}

func (a ask) request(key string) api.LeaseRequest {
	request := api.LeaseRequest{
		Want: api.Want(a.Wanted), Count: a.Count, Tags: api.Tags{Name: a.Name, Label: a.Label, RunID: a.RunID},
		Requires: a.Requires, Priority: a.Priority, NoWait: a.NoWait, TimeoutMs: a.TimeoutMs, TTLMs: a.TTLMs, IdempotencyKey: key,
	}
	for _, other := range a.Also {
		request.Also = append(request.Also, api.Want(other))
	}
	return request
}
