package tflite

import (
	"fmt"
	"regexp"
	"strings"
)

// names counts the uses of each name.
type names map[string]int

func (taken names) distinct(name string) string {
	given := name
	for taken[given] > 0 {
		taken[name]++
		given = fmt.Sprintf("%s#%d", name, taken[name])
	}
	taken[given]++
	return given
}

// A converter names a tensor after all the operations that it merged, each as scope/layer/Operation.
var (
	layerPatterns = []*regexp.Regexp{
		regexp.MustCompile(`([^/;]+)/BiasAdd`),
		regexp.MustCompile(`(?i)([^/;]+)/(?:Tensordot|MatMul|Conv[12]D|convolution|depthwise|separable_conv2d|weights\w*)\d*(?:[/;]|$)`),
	}
	anyPattern = regexp.MustCompile(`^[^;]*?([^/;]+)/(?:(?:batchnorm|moments)/)?[^/;]*(?:;|$)`)
	// PyTorch's scopes are a class and an attribute, as in Net/torch.nn.modules.linear.Linear_fc1;
	modulePattern = regexp.MustCompile(`/[\w.]+\.[A-Za-z0-9]+_([^/;]+)`)
)

// nameLayers gives each node a short name. Those with weights choose first, and then activations.
func nameLayers(nodes []*node) {
	const longest = 60
	for _, turn := range []func(*node) bool{(*node).weighs, (*node).activates, func(*node) bool { return true }} {
		for _, n := range nodes {
			if n.name != "" || len(n.outputs) == 0 || !turn(n) {
				continue
			}
			name := n.scope()
			if name == "" || len(name) > longest {
				name = strings.ToLower(n.op)
			} else if n.layerNames[name] > 0 {
				name += "/" + strings.ToLower(n.op)
			}
			n.name = n.layerNames.distinct(name)
		}
	}
}

func (n *node) scope() string {
	own := n.outputs[0].name
	first, _, _ := strings.Cut(own, ";")
	var path []string
	for _, module := range modulePattern.FindAllStringSubmatch(first, -1) {
		path = append(path, module[1])
	}
	if path != nil {
		return strings.Join(path, ".")
	}
	if n.weighs() {
		for _, v := range []*value{n.outputs[0], n.optional(1)} {
			for _, pattern := range layerPatterns {
				if v != nil && pattern.MatchString(v.name) {
					return pattern.FindStringSubmatch(v.name)[1]
				}
			}
		}
	}
	if match := anyPattern.FindStringSubmatch(own); match != nil {
		return match[1]
	}
	if strings.ContainsAny(own, ":;.") || strings.HasPrefix(own, "Identity") || strings.HasPrefix(own, "tensor_") {
		return "" // the converter made it up
	}
	return own
}
