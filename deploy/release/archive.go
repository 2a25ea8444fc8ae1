package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"
)

// fileTime is fixed, so that the same source always gives the same checksums.
var fileTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// archive is a set of files below one directory.
type archive struct {
	top   string
	files []file
}

type file struct {
	name string
	mode fs.FileMode
	data []byte
}

// add puts the files of dir that match the patterns below the directory named under.
func (a *archive) add(under, dir string, mode fs.FileMode, patterns ...string) error {
	source := os.DirFS(dir)
	for _, pattern := range patterns {
		names, err := fs.Glob(source, pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			if info, err := fs.Stat(source, name); err == nil && info.IsDir() {
				continue
			}
			data, err := fs.ReadFile(source, name)
			if err != nil {
				return err
			}
			a.files = append(a.files, file{name: path.Join(a.top, under, name), mode: mode, data: data})
		}
	}
	return nil
}

func (a *archive) tarGz() ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	w := tar.NewWriter(compressed)
	for _, f := range a.files {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: fileTime}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressed.Close())
	return out.Bytes(), err
}

func (a *archive) zip() ([]byte, error) {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range a.files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: fileTime}
		header.SetMode(f.mode)
		entry, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
