package devtools

import (
	"crypto/sha1"
	"encoding/base64"
	"net/http"
)

// withAnyKey lets a WebSocket's key be any text, as Chrome does. go-rod sends "nil", which the library would refuse.
func withAnyKey(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	proof := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) // RFC 6455
	r.Header.Set("Sec-WebSocket-Key", base64.StdEncoding.EncodeToString(make([]byte, 16)))
	return proving{w, base64.StdEncoding.EncodeToString(proof[:])}
}

type proving struct {
	http.ResponseWriter
	proof string
}

func (p proving) Unwrap() http.ResponseWriter { return p.ResponseWriter }

func (p proving) WriteHeader(status int) {
	p.Header().Set("Sec-WebSocket-Accept", p.proof)
	p.ResponseWriter.WriteHeader(status)
}
