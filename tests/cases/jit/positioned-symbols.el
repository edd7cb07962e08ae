;;; Symbols with position in hot code, while they are enabled and while they are not.  -*- lexical-binding: t -*-

(defvar objects
  (list 'a 'b (position-symbol 'a 1) (position-symbol 'a 2) (position-symbol 'b 1) (position-symbol nil 3)
        nil 7 "a" (make-bool-vector 3 t) (obarray-make)))

(defun verdicts ()
  (let ((bits nil))
    (dolist (x objects)
      (push (if (symbolp x) ?s ?-) bits)
      (push (if (eq x 'a) ?a ?-) bits)
      (push (if (equal 'b x) ?b ?-) bits)
      (dolist (y objects)
        (push (if (eq x y) ?1 ?0) bits)))
    (concat (nreverse bits))))

(dolist (enabled '(nil t nil t))
  (let ((symbols-with-pos-enabled enabled)
        (seen nil))
    (dotimes (_ 300)
      (let ((found (verdicts)))
        (unless (member found seen) (push found seen))))
    (prin1 seen)
    (terpri)))

;; The switch is thrown within one hot loop.
(let ((positioned (position-symbol 'a 1))
      (same 0))
  (dotimes (i 6000)
    (setq symbols-with-pos-enabled (= 0 (% i 3)))
    (when (eq positioned 'a) (setq same (1+ same))))
  (setq symbols-with-pos-enabled nil)
  (print same))
