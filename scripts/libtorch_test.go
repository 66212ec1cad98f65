//go:build linux

package scripts

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// machine is a home folder and a PATH of its own, so that no test reaches a package manager or a network.
type machine struct {
	*testing.T
	home string
}

func newMachine(t *testing.T) machine {
	m := machine{t, filepath.Join(t.TempDir(), "a home")}
	m.write("bin/uname", "#!/bin/sh\n[ $1 = -s ] && echo Linux || echo x86_64\n")
	for _, tool := range strings.Fields("bash awk cp dirname flock grep mkdir mv rm touch unzip") {
		path, err := exec.LookPath(tool)
		if err != nil {
			t.Skip(err)
		}
		if err := os.Symlink(path, m.path("bin/"+tool)); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.home, name) }

func (m machine) write(name, content string) string {
	if err := os.MkdirAll(filepath.Dir(m.path(name)), 0o700); err != nil {
		m.Fatal(err)
	}
	if err := os.WriteFile(m.path(name), []byte(content), 0o700); err != nil {
		m.Fatal(err)
	}
	return m.path(name)
}

func libtorchFiles(minor, abi string) map[string]string {
	return map[string]string{
		"libtorch/include/torch/csrc/api/include/torch/version.h": "#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR " + minor + "\n",
		"libtorch/share/cmake/Torch/TorchConfig.cmake":            `set(TORCH_CXX_FLAGS "-D_GLIBCXX_USE_CXX11_ABI=` + abi + `")`,
		"libtorch/lib/libtorch_cpu.so":                            "",
	}
}

func (m machine) libtorch(minor, abi string) string {
	for name, content := range libtorchFiles(minor, abi) {
		m.write(name, content)
	}
	return m.path("libtorch")
}

func (m machine) archive() string {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for name, content := range libtorchFiles("1", "1") {
		member, _ := w.Create(name)
		_, _ = member.Write([]byte(content))
	}
	_ = w.Close()
	return m.write("libtorch.zip", packed.String())
}

// expect runs libtorch.sh, and checks its success and what it prints on both streams.
func (m machine) expect(success bool, variable string, parts ...string) string {
	m.Helper()
	command := exec.Command("./libtorch.sh")
	command.Env = append([]string{"HOME=" + m.home, "PATH=" + m.path("bin")}, variable)
	output, err := command.CombinedOutput()
	if (err == nil) != success {
		m.Fatalf("%v\n%s", err, output)
	}
	for _, part := range parts {
		if !bytes.Contains(output, []byte(part)) {
			m.Errorf("%q is missing from:\n%s", part, output)
		}
	}
	return string(output)
}

const installed = ".cache/ftnet/libtorch-2.1.2"

func TestLibtorchFromAFolder(t *testing.T) {
	m := newMachine(t)
	folder := m.libtorch("1", "1")
	output := m.expect(true, "LIBTORCH="+folder, `cuda-stubs" "-L`+folder+`/lib"`)
	if strings.Contains(output, "ABI") {
		t.Errorf("the compiler's default ABI is overridden: %s", output)
	}
	m.expect(true, "LIBTORCH="+m.libtorch("1", "0"), "-D_GLIBCXX_USE_CXX11_ABI=0")
	m.expect(false, "LIBTORCH="+m.libtorch("10", "1"), "is libtorch 2.10", "needs 2.1")
	m.expect(false, "LIBTORCH="+m.home, "is not a libtorch")
}

func TestACUDALibtorchLinksItsRealLibraries(t *testing.T) {
	m := newMachine(t)
	m.write("libtorch/lib/libtorch_cuda.so", "")
	folder := m.libtorch("1", "1")
	m.expect(true, "LIBTORCH="+folder, `CGO_LDFLAGS='"-L`+folder+`/lib"`, "--no-as-needed")
}

func TestLibtorchFromAnArchive(t *testing.T) {
	m := newMachine(t)
	m.expect(false, "LIBTORCH_ARCHIVE="+m.write("cut.zip", "PK"), "could not install")
	m.expect(true, "LIBTORCH_ARCHIVE="+m.archive(), m.path(installed)+"/include")
	m.expect(true, "", m.path(installed)+"/include")
}

func TestLibtorchIsDownloadedWhereCondaFails(t *testing.T) {
	m := newMachine(t)
	m.archive()
	m.write("bin/conda", "#!/bin/sh\nexit 1\n")
	m.write("bin/curl", "#!/bin/sh\nwhile [ \"$1\" != --output ]; do shift; done\ncp ~/libtorch.zip \"$2\"\n")
	m.expect(true, "", "with conda", "cxx11-abi-shared-with-deps-2.1.2", m.path(installed)+"/include")
}

func TestAnInterruptedInstallIsDoneAgainAndAWholeOneIsNot(t *testing.T) {
	m := newMachine(t)
	m.libtorch("1", "1")
	const install = "#!/bin/sh\nwhile [ \"$1\" != --prefix ]; do shift; done\ncp -R ~/libtorch \"$2\"\n"
	m.write("bin/micromamba", install+"touch \"$2/half\"\nkill -KILL $PPID\n")
	m.expect(false, "")
	m.write("bin/micromamba", install)
	m.expect(true, "", "installing")
	if _, err := os.Stat(m.path(installed + "/half")); err == nil {
		t.Error("the interrupted install was kept")
	}
	if output := m.expect(true, ""); strings.Contains(output, "installing") {
		t.Errorf("installed twice: %s", output)
	}
}
