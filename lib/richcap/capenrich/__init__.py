"""CapEnrich (Yao, Chen and Jin, 2023): append one detail to a frozen captioner's caption.

clauses.py     what a detail looks like: training pairs, and the templates
prompts.py     two learned vectors that stand in for a template
enriching.py   write the candidates, and let an image-text model choose
"""
