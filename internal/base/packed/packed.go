// Package packed writes a large JSON value as a string, its gzip in base64, which any language can undo.
package packed

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// from is the size from which a value is packed. The rows of a burst are so alike that they shrink to a tenth, and each
// of three servers stores them twice.
const from = 8 << 10

// zippers are shared, since each has tables of several hundred KB.
var zippers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return w
}}

// Tail packs the object or array that a buffer has from an index on, if it is large.
func Tail(buffer []byte, start int) []byte {
	if len(buffer)-start < from {
		return buffer
	}
	w := zippers.Get().(*gzip.Writer)
	defer zippers.Put(w)
	zipped := bytes.NewBuffer(make([]byte, 0, (len(buffer)-start)/8))
	// Writes to memory cannot fail.
	w.Reset(zipped)
	_, _ = w.Write(buffer[start:])
	_ = w.Close()
	return append(base64.StdEncoding.AppendEncode(append(buffer[:start], '"'), zipped.Bytes()), '"')
}

// Unpack returns the JSON of an object or an array, packed or not.
func Unpack(value []byte) ([]byte, error) {
	if !bytes.HasPrefix(value, []byte(`"`)) {
		return value, nil
	}
	var zipped []byte
	if err := json.Unmarshal(value, &zipped); err != nil {
		return nil, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}
