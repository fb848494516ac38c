"""One reader per format. Each turns a file into entries; `richcap.data.captions` does the rest."""
