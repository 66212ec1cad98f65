package protect

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// named is an integer network of two layers, whose second weights are transposed in the file.
func named(names ...string) *models.Network {
	net, _ := testnet.IntegerMLP(testnet.Rand(1), models.DoubleRounding, 4, 3, 2)
	for i, t := range fault.NewAtlas(net).Tensors() {
		t.Name, net.Node(t.Node).Name = names[i], fmt.Sprint("fc", t.Layer)
		t.Parameter.Place = &models.Place{Format: t.Format, Start: int64(1000 * (i + 1))}
		if i == 2 {
			t.Parameter.Place.Views = []models.View{{Shape: []int{2, 3}, Strides: []int{1, 2}}}
		}
	}
	return net
}

var awkward = []string{"a/b;c,d", "=cmd|x", "b1", "007"}

func TestNames(t *testing.T) {
	const all8, all32 = 0xff, 0xffffffff
	net := named(awkward...)
	for text, want := range map[string][4]uint32{
		"Biases":                    {0, all32, 0, all32},
		"output-layer":              {0, 0, all8, all32},
		"output-layer^6-9^sign":     {0, 0, 0xc0, 0x800003c0},
		"fc1":                       {all8, all32},
		"a/b;c,d^7, 007":            {0x80, 0, 0, all32},
		"w1^0^2,w1^1,,b2^15-31":     {7, 0, 0, 0xffff8000},
		"b1":                        {0, 0, all8}, // the file's name
		"b1:":                       {0, all32},
		"weights^7,biases^8,=cmd|x": {0x80, all32, 0x80, 0x100},
	} {
		p := must(Parse(net, strings.Split(text, ",")))
		for i, tensor := range fault.NewAtlas(net).Tensors() {
			if got := p.Protection.Safe(tensor, 0); got != want[i] {
				t.Errorf("%s: tensor %d has the mask %#x, want %#x", text, i, got, want[i])
			}
		}
	}
	if got := must(Parse(net, []string{"biases", "w2^7"})).Assumption(); !strings.Contains(got, "biases, w2^7. That is 166 of the 304 stored bits") {
		t.Error(got)
	}
	for text, mention := range map[string]string{
		"w3": `w1 "a/b;c,d" of layer "fc1"`, "w1^8": "its bits are 0 to 7", "w1^exponent": "no bit or field", "w1^": "must follow", "w1^7,9": "no file, tensor or layer", "gone.csv": "no such file",
	} {
		if _, err := Parse(net, []string{text}); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func parseList(t *testing.T, net *models.Network, text string) (*Protected, error) {
	path := filepath.Join(t.TempDir(), "bits, saved.csv")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return Parse(net, strings.Split(path, ","))
}

func TestAListIsReadBack(t *testing.T) {
	net := named(awkward...)
	tensors := fault.NewAtlas(net).Tensors()
	bits := []Bit{{tensors[3], 1, 31, 9}, {tensors[2], 1, 7, 2}, {tensors[1], 2, 9, 1}, {tensors[0], 11, 0, 1}}
	var list bytes.Buffer
	must(0, WriteList(&list, net, bits))
	const written = "tensor,index,offset,bit,rows\n\"a/b;c,d\",11,1011,0,1\n'=cmd|x,2,2008,9,1\nb1,2,3002,7,2\n'007,1,4004,31,9\n"
	if list.String() != written {
		t.Fatal(list.String())
	}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(written)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"as written": written, "UTF-16": string(wide), "Windows": "\ufeff" + strings.ReplaceAll(written, "\n", "\r\n"),
		"a spreadsheet": "Critical bits;;\n\n Bit ;Tensor;INDEX;Offset;Note\n0;\"a/b;c,d\";11,0;1.011;x\n;;\n9;=cmd|x;2;2 008\n7;b1;2;3002\n31;007;1;4004",
	} {
		p, err := parseList(t, net, text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, b := range bits {
			if !maps.Equal(p.Protection.Values[b.Tensor.TensorID], map[int]uint32{int(b.Index): 1 << b.Bit}) {
				t.Errorf("%s: %q has %v", name, b.Tensor.Name, p.Protection.Values[b.Tensor.TensorID])
			}
		}
		if p.Bits != 4 || p.Files[0].SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(text))) {
			t.Errorf("%s: %+v", name, p)
		}
	}
	for line, mention := range map[string]string{
		"other,0,3000,0": "line 2: \"other\" is not one", "b1,6,3006,0": "has no value 6", "b1,0,3000,8": "has no bit 8",
		"b1,0,3001,0": "at byte 3000", "b1,0,,0": "another model or number format", "b1,0.5,3000,0": "whole number",
	} {
		if _, err := parseList(t, net, "tensor,index,offset,bit\n"+line); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
