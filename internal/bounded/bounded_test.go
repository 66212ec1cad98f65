package bounded

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func TestTheLimitIsExactAndARefusalHoldsLittle(t *testing.T) {
	limit := Limit{Bytes: 16 << 20, Exceeded: errors.New("too large")}
	for _, extra := range []int64{0, 1} {
		content, path := make([]byte, limit.Bytes+extra), filepath.Join(t.TempDir(), "file")
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_, err := writer.Write(content)
		if err := errors.Join(err, writer.Close(), os.WriteFile(path, content, 0o600)); err != nil {
			t.Fatal(err)
		}
		for name, read := range map[string]func() ([]byte, error){
			"plain":   func() ([]byte, error) { return limit.ReadFile(path) },
			"gzipped": func() ([]byte, error) { return limit.Gunzip(zipped.Bytes()) },
		} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got, err := read()
			runtime.ReadMemStats(&after)
			if extra == 0 && (err != nil || !bytes.Equal(got, content)) {
				t.Errorf("%s, at the limit: %d bytes, %v", name, len(got), err)
			}
			if held := after.TotalAlloc - before.TotalAlloc; extra > 0 && (!errors.Is(err, limit.Exceeded) || held > 1<<20) {
				t.Errorf("%s, past the limit: %v, after allocating %d bytes", name, err, held)
			}
		}
	}
}
