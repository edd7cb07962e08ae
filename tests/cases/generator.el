;;; The seeded generator of the cases that make their own inputs.  -*- lexical-binding: t -*-

(defvar seed 1)

(defun below (limit)
  (setq seed (% (* seed 48271) 2147483647))
  (% (/ seed 7) limit))

(defun pick (choices)
  (elt choices (below (length choices))))

(defun one-of (&rest choices)
  (pick choices))
