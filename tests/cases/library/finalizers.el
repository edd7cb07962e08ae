;;; -*- lexical-binding: t -*-
;; A finalizer runs even if its own function refers to it, as a generator's does.

(defvar finalized 0)
(defvar kept (make-finalizer (lambda () (princ "a live finalizer ran\n"))))

(defun make-cycle ()
  (let (finalizer)
    (setq finalizer (make-finalizer (lambda () (when finalizer (setq finalized (1+ finalized))))))
    nil))

(dotimes (_ 1000) (make-cycle))
(garbage-collect)
(princ (format "%s\n" (<= 990 finalized 1000)))
