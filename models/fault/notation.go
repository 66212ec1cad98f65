package fault

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// String writes the fault's site, and then what happens there.
//
//	2:5     neuron 5 of layer 2       2:c5   its channel 5       2:5:7   the connection from sender 7
//	w2:5:7  that connection's weight  b2:5   the neuron's bias   b2:5:1  value 5 of the layer's next such tensor
//	=0.3    it holds 0.3, and not 0   ^30^4  those bits are flipped   +=0.3   a stored value moves by 0.3
//
// Drift is w2:SIGNS~0.03 or b2:SIGNS~0.03, with the signs in place of the numbers.
func (f Fault) String() string {
	text := fmt.Sprint([]string{"", "w", "b"}[f.Store], f.Layer, ":")
	switch {
	case f.Drifts():
		text += f.Signs
	case f.Channel:
		text += fmt.Sprint("c", f.Neuron)
	default:
		text += strconv.Itoa(f.Neuron)
	}
	if f.Synapse || f.Store == Weight && !f.Drifts() || f.Store == Bias && f.From > 0 {
		text += fmt.Sprint(":", f.From)
	}
	for rest := f.Flips; rest != 0; rest &= rest - 1 {
		text += fmt.Sprint("^", bits.TrailingZeros32(rest))
	}
	if f.Drifts() {
		return fmt.Sprint(text, "~", f.Value)
	}
	if f.Moves {
		return fmt.Sprint(text, "+=", f.Value)
	}
	if f.Value != 0 {
		text += fmt.Sprint("=", f.Value)
	}
	return text
}

func (s Set) String() string {
	parts := make([]string, len(s))
	for i, f := range s {
		parts[i] = f.String()
	}
	return strings.Join(parts, ",")
}

// ParseSet reads faults in the form of [Fault.String], with commas between them.
func ParseSet(text string) (Set, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var set Set
	for part := range strings.SplitSeq(text, ",") {
		f, ok := parseFault(strings.ToLower(strings.TrimSpace(part)))
		if !ok {
			return nil, fmt.Errorf("%.80q is not a fault: write LAYER:NEURON, LAYER:cCHANNEL, LAYER:NEURON:FROM for a connection, "+
				"wLAYER:NEURON:FROM for a weight or bLAYER:NEURON for a bias, then =VALUE unless it is 0, or ^BIT", part)
		}
		set = append(set, f)
	}
	return set, nil
}

func parseFault(text string) (f Fault, ok bool) {
	if text != "" {
		f.Store = map[byte]Store{'w': Weight, 'b': Bias}[text[0]]
	}
	if f.Store != Signal {
		text = text[1:]
	}
	if site, amount, moves := strings.Cut(text, "+="); moves && f.Store != Signal {
		text, f.Moves = site+"="+amount, true
	}
	end := strings.IndexAny(text+"=", "=^~")
	return f, f.parseEffect(text[end:]) && f.parseSite(strings.Split(text[:end], ":"), strings.HasPrefix(text[end:], "~"))
}

func (f *Fault) parseEffect(text string) bool {
	if text == "" {
		return true
	}
	if text[0] != '^' {
		var err error
		f.Value, err = strconv.ParseFloat(text[1:], 64)
		return err == nil
	}
	for number := range strings.SplitSeq(text[1:], "^") {
		bit, err := strconv.ParseUint(number, 10, 5)
		if err != nil || f.Flips&(1<<bit) != 0 {
			return false
		}
		f.Flips |= 1 << bit
	}
	return true
}

func (f *Fault) parseSite(parts []string, drifts bool) bool {
	if len(parts) != 3 && (len(parts) != 2 || f.Store == Weight && !drifts) {
		return false
	}
	switch {
	case drifts && f.Store == Weight:
		f.Signs, parts = strings.Join(parts[1:], ":"), parts[:1]
	case drifts:
		f.Signs, parts[1] = parts[1], "0"
	case f.Store == Signal && len(parts) == 2:
		parts[1], f.Channel = strings.CutPrefix(parts[1], "c")
	}
	f.Synapse = f.Store == Signal && len(parts) == 3
	for i, slot := range []*int{&f.Layer, &f.Neuron, &f.From}[:len(parts)] {
		number, err := strconv.Atoi(parts[i])
		if err != nil {
			return false
		}
		*slot = number
	}
	return !drifts || f.Store != Signal && f.Signs != "" && strings.Trim(f.Signs, "+-0:") == ""
}

type faultJSON struct {
	Layer   int     `json:"layer"`
	Neuron  int     `json:"neuron"`
	Channel bool    `json:"channel,omitempty"`
	From    *int    `json:"from,omitempty"`
	Value   float64 `json:"value"`
	// Notation is set, and alone counts, for a fault that the other fields cannot describe.
	Notation string `json:"notation,omitempty"`
}

// MarshalJSON writes layer, neuron and value, "from" for a connection, and "notation" for a flip or a stored value.
func (f Fault) MarshalJSON() ([]byte, error) {
	stored := faultJSON{Layer: f.Layer, Neuron: f.Neuron, Channel: f.Channel, Value: f.Value}
	if f.Synapse {
		stored.From = &f.From
	}
	if f.Store != Signal || f.Flips != 0 {
		stored.Notation = f.String()
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads what MarshalJSON writes.
func (f *Fault) UnmarshalJSON(data []byte) error {
	var stored faultJSON
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*f = Fault{Layer: stored.Layer, Neuron: stored.Neuron, Channel: stored.Channel, Value: stored.Value}
	if stored.From != nil {
		f.Synapse, f.From = true, *stored.From
	}
	if stored.Notation == "" {
		return nil
	}
	parsed, ok := parseFault(stored.Notation)
	if !ok {
		return fmt.Errorf("%.80q is not a fault", stored.Notation)
	}
	*f = parsed
	return nil
}
