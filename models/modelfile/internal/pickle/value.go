package pickle

// A pickle decodes to nil, bool, int, float64, string, []byte, [Tuple], [Global] or *[Object].
// An integer of more than 64 bits becomes an *Object of the class "int".

// Tuple is a Python tuple.
type Tuple []any

// Global names a class or function, such as "collections.OrderedDict". It is never looked up.
type Global string

// Pair is one entry of a dictionary.
type Pair struct{ Key, Value any }

// Object is the inert record of a list, a set, a dictionary, an instance or a call.
type Object struct {
	Class Global // empty where the callable was not a global
	Args  Tuple
	State any    // what __setstate__ would get
	Items []any  // of a list or set
	Pairs []Pair // of a dictionary, in the order written

	index map[string]any
}

// The classes of the built-in containers.
const (
	List Global = "list"
	Dict Global = "dict"
)

// Get returns the entry of a dictionary under a text key. It is nil if o is.
func (o *Object) Get(key string) any {
	if o == nil {
		return nil
	}
	if o.index == nil {
		o.index = make(map[string]any, len(o.Pairs))
		for _, pair := range o.Pairs {
			if name, ok := pair.Key.(string); ok {
				o.index[name] = pair.Value
			}
		}
	}
	return o.index[key]
}

// Attributes returns an instance's __dict__, or nil.
func (o *Object) Attributes() *Object {
	attributes, _ := o.State.(*Object)
	return attributes
}

// Entries returns the pairs of a value that is a dictionary.
func Entries(value any) []Pair {
	if o, ok := value.(*Object); ok && o != nil {
		return o.Pairs
	}
	return nil
}

// Elements returns the items of a value that is a tuple or a list.
func Elements(value any) []any {
	switch v := value.(type) {
	case Tuple:
		return v
	case *Object:
		return v.Items
	}
	return nil
}
