package socket

import (
	"encoding/json"
	"errors"

	"github.com/simlock/simlock/api"
)

var errTooLong = api.Errorf(api.BadFrame, "the frame is over the limit of 1 MiB; send less")

type request struct {
	ID      json.RawMessage `json:"id"`
	Type    string          `json:"type"`
	Payload json.RawMessage `json:"payload"`
}

func parseFrame(line []byte) (request, error) {
	const shape = `send one object on each line, such as {"id":2,"type":"status.get"}`
	var frame request
	if err := json.Unmarshal(line, &frame); err != nil {
		if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); !wrongType {
			return frame, api.Errorf(api.BadFrame, "the frame is not JSON (%v); %s", err, shape)
		}
		frame.Type = ""
	}
	if frame.Type == "" || len(frame.ID) == 0 || !isStringOrNumber(frame.ID[0]) {
		return frame, api.Errorf(api.BadFrame, "a frame needs a string or number as its id, and a string as its type; %s", shape)
	}
	return frame, nil
}

func isStringOrNumber(first byte) bool {
	return first == '"' || first == '-' || first >= '0' && first <= '9'
}
