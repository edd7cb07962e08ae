;; -*- lexical-binding: t -*-
;; Setting `quit-flag' or `debug-on-next-call' is noticed at the next call, in hot code too.
(defvar debugger)
(defun successor (n) (1+ n))
(defun count-until (limit)
  (let ((n 0))
    (condition-case nil
        (while t (setq n (successor n)) (if (= n limit) (setq quit-flag t)))
      (quit n))))
(print (list (count-until 2) (count-until 5000)))
(print (condition-case nil
           (let (seen)
             (let ((inhibit-quit t)) (setq quit-flag t) (setq seen (successor 1)) (print seen))
             (successor 2)
             'missed)
         (quit 'quit)))
(let* ((calls nil) (debugger (lambda (&rest arguments) (push arguments calls) 'replaced)))
  (print (progn (setq debug-on-next-call t) (successor 1)))
  (print (nreverse calls)))
