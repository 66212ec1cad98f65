package checkpoint

import (
	"os"
	"path/filepath"
	"time"

	"ftnet/internal/atomicfile"
)

const (
	ending         = ".ftnet-checkpoint"
	abandonedAfter = 30 * 24 * time.Hour
)

// Place says where a state goes: into Folder, or else beside Output. With neither, or where that
// cannot be written, it goes into the user's cache.
type Place struct{ Folder, Output string }

// paths names a file in a folder by its key, so that jobs can share the folder.
func (p Place) paths(key string) (paths []string) {
	name := key[:16] + ending
	if p.Folder != "" {
		paths = append(paths, filepath.Join(p.Folder, name))
	} else if p.Output != "" && !atomicfile.IsStream(p.Output) {
		paths = append(paths, p.Output+ending)
	}
	if folder := cacheFolder(); folder != "" {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
}

func cacheFolder() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "ftnet", "checkpoints")
}

// clearAbandoned keeps the cache, where nobody looks, from growing for ever.
func clearAbandoned() {
	folder := cacheFolder()
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && filepath.Ext(entry.Name()) == ending && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
