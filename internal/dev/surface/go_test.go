package surface

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/stintq/stint"

func TestSurfaceOfGo(t *testing.T) {
	t.Parallel()
	l := goListing{seen: map[*types.TypeName]bool{}}
	for _, pkg := range publicPackages(t) {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				l.object(object)
			}
		}
	}
	Check(t, "go.txt", l.lines)
	Check(t, "comparable.txt", l.comparable)
}

func isPublic(path string) bool {
	rest, ours := strings.CutPrefix(path+"/", module+"/")
	return ours && !slices.ContainsFunc(strings.Split(rest, "/"), func(folder string) bool {
		return folder == "internal" || folder == "db" || folder == "examples"
	})
}

// publicPackages has the compiler say what each one exports.
func publicPackages(t *testing.T) (packages []*types.Package) {
	var paths []string
	for _, p := range goList(t, "-json=ImportPath,Name,GoFiles", module+"/...") {
		if isPublic(p.ImportPath) && p.Name != "main" && len(p.GoFiles) > 0 {
			paths = append(paths, p.ImportPath)
		}
	}
	folders := []string{"../../.."}
	exports := map[string]string{}
	for _, p := range goList(t, append([]string{"-json=ImportPath,Dir,Export", "-export", "-deps"}, paths...)...) {
		exports[p.ImportPath] = p.Export
		if strings.HasPrefix(p.ImportPath, module) {
			folders = append(folders, p.Dir)
		}
	}
	// "go test" reuses a result until something changes that the test's own process has opened.
	for _, folder := range folders {
		if _, err := os.ReadDir(folder); err != nil {
			t.Fatal(err)
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, pkg)
	}
	return packages
}

type listedPackage struct {
	ImportPath, Name, Dir, Export string
	GoFiles                       []string
}

func goList(t *testing.T, args ...string) (packages []listedPackage) {
	list := exec.Command("go", append([]string{"list"}, args...)...)
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages = append(packages, p)
	}
	return packages
}

type goListing struct {
	lines []string
	// comparable has the exported structs that == takes. A new field, even a private one, can end that.
	comparable []string
	seen       map[*types.TypeName]bool
}

func (l *goListing) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *goListing) object(object types.Object) {
	name := object.Pkg().Name() + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		l.add("%s const %s = %s", name, l.text(object.Type()), object.Val().ExactString())
	case *types.Var:
		l.add("%s var %s", name, l.text(object.Type()))
	case *types.Func:
		l.add("%s %s", name, l.text(object.Type()))
	case *types.TypeName:
		if alias, ok := object.Type().(*types.Alias); ok {
			l.add("%s type%s = %s", name, l.typeParams(alias.TypeParams()), l.text(alias.Rhs()))
		} else {
			l.named(object.Type().(*types.Named))
		}
	}
}

// named lists one of the module's types, once. A private one gets here if a public name leads to it.
func (l *goListing) named(t *types.Named) {
	object := t.Obj()
	if l.seen[object] || object.Pkg() == nil || !strings.HasPrefix(object.Pkg().Path(), module) {
		return
	}
	l.seen[object] = true
	name, kind := object.Pkg().Name()+"."+object.Name(), "struct"
	if s, ok := t.Underlying().(*types.Struct); ok {
		l.fields(name, s)
		if object.Exported() && isPublic(object.Pkg().Path()) && types.Comparable(t) {
			l.comparable = append(l.comparable, name)
		}
	} else {
		kind = l.text(t.Underlying())
	}
	l.add("%s type%s %s", name, l.typeParams(t.TypeParams()), kind)

	ofValue := types.NewMethodSet(t)
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if f := method.Obj(); f.Exported() {
			receiver := "method"
			if ofValue.Lookup(nil, f.Name()) == nil {
				receiver = "pointer method"
			}
			l.add("%s.%s %s%s", name, f.Name(), receiver, l.signature(f.Type().(*types.Signature)))
		}
	}
}

func (l *goListing) fields(owner string, s *types.Struct) {
	for i := range s.NumFields() {
		field, kind, tag := s.Field(i), "field", ""
		if field.Embedded() {
			kind = "embedded"
		}
		if key, ok := reflect.StructTag(s.Tag(i)).Lookup("json"); ok {
			tag = fmt.Sprintf(" json:%q", key)
		}
		if field.Exported() {
			l.add("%s.%s %s %s%s", owner, field.Name(), kind, l.text(field.Type()), tag)
		} else if inner, ok := pointee(field.Type()).Underlying().(*types.Struct); ok && field.Embedded() {
			l.fields(owner, inner)
		}
	}
}

func pointee(t types.Type) types.Type {
	if pointer, ok := t.(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

// text spells a type without the names of parameters, which no caller depends on. An interface is
// spelled whole, since a new method breaks those who implement it.
func (l *goListing) text(t types.Type) string {
	switch t := t.(type) {
	case *types.Pointer:
		return "*" + l.text(t.Elem())
	case *types.Slice:
		return "[]" + l.text(t.Elem())
	case *types.Map:
		return "map[" + l.text(t.Key()) + "]" + l.text(t.Elem())
	case *types.Signature:
		return "func" + l.typeParams(t.TypeParams()) + l.signature(t)
	case *types.Interface:
		if t.NumMethods() > 0 && t.IsMethodSet() {
			return "interface{ " + l.methods(t) + " }"
		}
	case *types.Named:
		l.named(t.Origin())
		for argument := range t.TypeArgs().Types() {
			l.text(argument)
		}
	}
	return types.TypeString(t, (*types.Package).Name)
}

func (l *goListing) methods(t *types.Interface) string {
	var methods []string
	for method := range t.Methods() {
		if method.Exported() {
			methods = append(methods, method.Name()+l.signature(method.Signature()))
		} else {
			methods = append(methods, "unexported")
		}
	}
	return strings.Join(slices.Compact(methods), "; ")
}

func (l *goListing) signature(s *types.Signature) string {
	params, results := l.tuple(s.Params()), l.tuple(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (l *goListing) tuple(tuple *types.Tuple) (texts []string) {
	for v := range tuple.Variables() {
		texts = append(texts, l.text(v.Type()))
	}
	return texts
}

func (l *goListing) typeParams(list *types.TypeParamList) string {
	var params []string
	for param := range list.TypeParams() {
		params = append(params, param.Obj().Name()+" "+l.text(param.Constraint()))
	}
	if params == nil {
		return ""
	}
	return "[" + strings.Join(params, ", ") + "]"
}
