package models

import (
	"cmp"
	"errors"
	"math"
	"slices"
)

// Coding says how numbers are held in memory. In an integer format, code q stands for Scale·(q − Zero).
type Coding struct {
	Format Precision
	Scale  float64
	Zero   int32
}

// Integer reports whether the format holds whole numbers.
func (p Precision) Integer() bool { return p == Int8 || p == Uint8 || p == Int32 }

// Limits is the least and the greatest code of an integer format.
func (c Coding) Limits() (lo, hi int32) {
	switch c.Format {
	case Int8:
		return math.MinInt8, math.MaxInt8
	case Uint8:
		return 0, math.MaxUint8
	default:
		return math.MinInt32, math.MaxInt32
	}
}

// Value is what a code stands for. It is exact for 8 bits and a scale that fits a float32.
func (c Coding) Value(code int32) float64 { return c.Scale * (float64(code) - float64(c.Zero)) }

// Code is the code whose value is nearest.
func (c Coding) Code(value float64) int32 {
	lo, hi := c.Limits()
	return int32(min(max(math.RoundToEven(value/c.Scale)+float64(c.Zero), float64(lo)), float64(hi)))
}

// Nearest is the value of the nearest code. A floating-point format leaves the value as it is.
func (c Coding) Nearest(value float64) float64 {
	if !c.Format.Integer() {
		return value
	}
	return c.Value(c.Code(value))
}

// Range holds the values of all codes.
func (c Coding) Range() Interval {
	lo, hi := c.Limits()
	return Interval{c.Value(lo), c.Value(hi)}
}

// Validate checks an integer coding.
func (c Coding) Validate() error {
	lo, hi := c.Limits()
	switch {
	case !c.Format.Integer():
		return errors.New("its codes are not int8, uint8 or int32")
	case !(c.Scale > 0) || !Finite(c.Scale):
		return errors.New("its quantisation scale is not positive and finite")
	case c.Zero < lo || c.Zero > hi:
		return errors.New("its zero point is not one of its codes")
	}
	return nil
}

// Quantised is an operator whose outputs are the values of 8-bit codes.
//
// A network with any is an integer network. Its values are still in real units, and its sums are
// still those of package op in float64, which is precise enough to tell the whole number that a
// runtime would have. So every float64 evaluator gives the runtime's codes. The results of [Curved]
// need hold only for inputs that such a network can give.
type Quantised interface {
	Curved
	Coding() Coding
	// Range holds what it can send on, after any ReLU.
	Range() Interval
	// Gain is the Lipschitz constant of the smooth function that it stands for.
	Gain() float64
}

// Integer reports whether the network computes in integers.
func (n *Network) Integer() bool { return n.Rounding() != "" }

// Coded reports whether the network holds any codes, as one does whose weights alone are quantised.
func (n *Network) Coded() bool {
	return n.Integer() || slices.ContainsFunc(n.Nodes, func(node Node) bool {
		return slices.ContainsFunc(node.Op.Parameters(), func(p *Parameter) bool { return p.Codings != nil })
	})
}

// Rounding is how an integer network turns sums into codes. It is empty for any other.
func (n *Network) Rounding() Rounding {
	for i := range n.Nodes {
		if rounding := n.Nodes[i].File.Rounding; rounding != "" {
			return rounding
		}
	}
	return ""
}

// Coding is how the values of node i are held, if they are codes or copies of codes.
func (n *Network) Coding(i int) (Coding, bool) {
	for ; i > 0; i = n.Node(i).From[0] {
		o := n.Node(i).Op
		if quantised, ok := o.(Quantised); ok {
			return quantised.Coding(), true
		}
		if _, copies := o.(interface{ Copies() }); !copies {
			break
		}
	}
	return Coding{}, false
}

// Held is how the node's values are held while their bits flip.
func (n *Node) Held() Coding {
	if quantised, ok := n.Op.(Quantised); ok {
		return quantised.Coding()
	}
	return Coding{Format: cmp.Or(n.File.Held, Float32)}
}

// Held is [Node.Held] for any node, also the input or one that copies codes.
func (n *Network) Held(i int) Coding {
	if coding, coded := n.Coding(i); coded {
		return coding
	}
	return Coding{Format: cmp.Or(n.Node(max(i, 1)).File.Held, Float32)}
}

// Range holds every value that the node can send on.
func (n *Node) Range() Interval {
	if quantised, ok := n.Op.(Quantised); ok {
		return quantised.Range()
	}
	return n.Activation.Range()
}

// Coding is how value i of the parameter is held.
func (p *Parameter) Coding(i int) Coding {
	if p.Codings == nil {
		return Coding{Format: p.Format}
	}
	return p.Codings[i/(len(p.Values)/len(p.Codings))]
}
