package modelfile

import "ftnet/models"

// withoutFile is a network as it was before it was written.
func withoutFile(net *models.Network) *models.Network {
	net = net.Clone()
	for i := range net.Layers {
		net.Layers[i].File = models.Computation{}
	}
	return net
}
