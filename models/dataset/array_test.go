package dataset

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"ftnet/models"
)

func npy(element string, fortran bool, shape string, values any) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", element, map[bool]string{true: "True", false: "False"}[fortran], shape)
	content := append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header))), header...)
	content, _ = binary.Append(content, binary.LittleEndian, values)
	return string(content)
}

// npz takes names and contents in turn.
func npz(members ...string) string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for i := 0; i < len(members); i += 2 {
		member, _ := w.Create(members[i] + ".npy")
		_, _ = member.Write([]byte(members[i+1]))
	}
	_ = w.Close()
	return packed.String()
}

func TestIDXBytesAreScaledButLabelsAreNot(t *testing.T) {
	images := "\x00\x00\x08\x03\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x02\x00\xff\x33\x66"
	labels := save(t, "labels", gzipped("\x00\x00\x08\x01\x00\x00\x00\x02\x07\x00"))
	set := mustLoad(t, gzipped(images), Options{Labels: labels, Inputs: 2, Outputs: 10})
	want(t, "inputs", set.Inputs.Values, 0, 1, 0.2, 0.4)
	want(t, "labels", set.Labels, 7, 0)
	want(t, "shorts", mustLoad(t, "\x00\x00\x0b\x01\x00\x00\x00\x02\xff\xfe\x01\x00", Options{Inputs: 1}).Inputs.Values, -2, 256)
}

func TestArraysOfAnArchiveArePaired(t *testing.T) {
	x, y := npy("<f4", false, "2, 1", []float32{1, 2}), npy("<i8", false, "2,", []int64{3, 4})
	other := npy("<i8", false, "2,", []int64{8, 9})
	check := func(path string, options Options) {
		t.Helper()
		set, err := Load(path, options)
		if err != nil {
			t.Fatal(err)
		}
		want(t, "inputs", set.Inputs.Values, 1, 2)
		want(t, "targets", set.Targets.Values, 3, 4)
	}
	check(save(t, "a.npz", npz("y", y, "X", x)), Options{})
	check(save(t, "a.npz", npz("arr_0", x, "arr_1", y)), Options{})
	check(save(t, "a.npz", npz("data", x, "target", y, "target_names", other)), Options{})
	check(save(t, "a.npz", npz("load", x, "strain", y)), Options{Targets: []string{"strain"}})
	keras := npz("x_train", other, "y_train", other, "x_test", x, "y_test", y)
	path := save(t, "a.npz", keras)
	check(path+":x_test", Options{})
	check(path+":x_test", Options{Labels: path + ":y_test"})
	wantError(t, keras, Options{}, `"x_train"`, ":NAME")
	wantError(t, npz("x", x, "strain", y), Options{}, "holds the targets")
	wantError(t, npz(), Options{}, "not CSV")
}

func TestAVectorAsLongAsTheInputIsOneRow(t *testing.T) {
	if set := mustLoad(t, npy("<f8", false, "3,", []float64{1, 2, 3}), Options{Inputs: 3}); set.Inputs.Rows != 1 {
		t.Errorf("got %+v", set.Inputs)
	}
}

func TestArraysThatClaimMoreThanTheyHoldAreRefusedCheaply(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	whole := npy("<f8", false, "2, 2", make([]float64, 4))
	for _, c := range [][2]string{
		{whole[:len(whole)-1], "promises 32 bytes"},
		{whole[:20], "cut off"},
		{npy("<f8", false, "100000000, 4", []float64{1}), "promises"},
		{npy("<f8", false, "4294967296, 4294967296", []float64{}), "promises"},
		{npy("<f8", false, "0, 99999999999", []float64{}), "no rows"},
		{npy("|O", false, "1,", []byte{}), "objects"},
		{npy("<f16", false, "1,", make([]byte, 16)), "f16"},
		{npy("<f4", false, "1, 2", []uint32{0x7fc00000, 0}), "row 1, column 1"},
		{npyMagic + "\x02\x00\xff\xff\xff\xff{", "cut off"},
		{npyMagic + "\x04\x00\x00\x00\x00\x00", "version 4"},
		{"\x00\x00\x08\x03\x7f\xff\xff\xff\x00\x00\x00\x1c\x00\x00\x00\x1c", "promises"},
		{npz("x", whole)[:60], "cut off"},
	} {
		wantError(t, c[0], Options{}, c[1])
	}
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 32<<20 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestFilesThatNumPyAndPandasWrite(t *testing.T) {
	python := os.Getenv("FTNET_PYTHON")
	if python == "" {
		t.Skip("FTNET_PYTHON is not set")
	}
	folder := t.TempDir()
	if output, err := exec.Command(python, "testdata/write_files.py", folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	paths, _ := filepath.Glob(filepath.Join(folder, "*"))
	if len(paths) < 30 {
		t.Fatalf("only %d files were written", len(paths))
	}
	for _, path := range paths {
		set, err := Load(path, Options{Inputs: 6, Outputs: 3, Task: models.Classification})
		if err != nil {
			t.Error(err)
			continue
		}
		want(t, path, set.Inputs.Values, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22)
		want(t, path, set.Labels, 2, 0, 1)
	}
}
