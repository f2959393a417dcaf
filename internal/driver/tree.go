package driver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// CopyTree copies folders and regular files with their times, except those that skip names.
// If clone is nil, every byte is copied.
func CopyTree(ctx context.Context, source, target string, clone func(source, target string) error, skip func(name string) bool) error {
	if clone == nil {
		buffer := make([]byte, 1<<20)
		clone = func(source, target string) error { return copyFile(ctx, source, target, buffer) }
	}
	return fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		to := filepath.Join(target, name)
		switch {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, context.Cause(ctx))
		case entry.IsDir():
			return os.MkdirAll(to, 0o700)
		case !entry.Type().IsRegular() || skip != nil && skip(name):
			return nil
		}
		info, err := entry.Info()
		if err == nil {
			err = clone(filepath.Join(source, name), to)
		}
		if err != nil {
			return err
		}
		return os.Chtimes(to, info.ModTime(), info.ModTime())
	})
}

// copyFile leaves holes for runs of zeros, which make up most of a disk image.
func copyFile(ctx context.Context, source, target string, buffer []byte) (err error) {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	for size := int64(0); ctx.Err() == nil; {
		n, err := from.Read(buffer)
		if errors.Is(err, io.EOF) {
			return to.Truncate(size)
		}
		if err == nil && bytes.Count(buffer[:n], []byte{0}) < n {
			_, err = to.WriteAt(buffer[:n], size)
		}
		if err != nil {
			return err
		}
		size += int64(n)
	}
	return context.Cause(ctx)
}

// TreeBytes is the room that a folder takes, as far as it can be read.
func TreeBytes(dir string) (total uint64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += uint64(info.Sys().(*syscall.Stat_t).Blocks) * 512
		}
		return nil
	})
	return total
}

// SyncTree writes a folder's contents to the disk, except for what we may not read.
func SyncTree(ctx context.Context, dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			err = syncFile(path)
		}
		if errors.Is(err, fs.ErrPermission) {
			err = nil
		}
		return errors.Join(err, context.Cause(ctx))
	})
}

// syncFile avoids File.Sync, which on macOS empties the drive's whole cache for each of thousands of files.
func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(syscall.Fsync(int(file.Fd())), file.Close())
}
