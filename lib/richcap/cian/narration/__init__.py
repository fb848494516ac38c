"""The caption-writing half of CIAN, one file for each stage. docs/cian_captions.md is the map."""
