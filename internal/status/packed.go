package status

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// packFrom is the size from which rows are packed. A burst's are so alike that they shrink to a tenth, and each of
// three servers stores them twice.
const packFrom = 8 << 10

// zippers are shared, since each has tables of several hundred KB.
var zippers = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return w
}}

// Pack replaces the rows that end a buffer, if they are many, by a JSON string: their gzip, in base64.
func Pack(buffer []byte, from int) []byte {
	if len(buffer)-from < packFrom {
		return buffer
	}
	w := zippers.Get().(*gzip.Writer)
	defer zippers.Put(w)
	zipped := bytes.NewBuffer(make([]byte, 0, (len(buffer)-from)/8))
	// Writes to memory cannot fail.
	w.Reset(zipped)
	_, _ = w.Write(buffer[from:])
	_ = w.Close()
	return append(base64.StdEncoding.AppendEncode(append(buffer[:from], '"'), zipped.Bytes()), '"')
}

// UnmarshalJSON reads rows, packed or not.
func (r *Rows) UnmarshalJSON(data []byte) error {
	plain := (*map[uint64]json.RawMessage)(r)
	if data[0] != '"' {
		return json.Unmarshal(data, plain)
	}
	var zipped []byte
	if err := json.Unmarshal(data, &zipped); err != nil {
		return err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return err
	}
	return json.NewDecoder(unzipped).Decode(plain)
}
