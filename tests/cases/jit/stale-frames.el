;;; stale-frames.el --- a running function sees at once what its own calls change  -*- lexical-binding: t -*-

(defun show (label value) (princ label) (princ ": ") (prin1 value) (terpri))
(defun late (function) (let (last) (dotimes (i 4000 last) (setq last (funcall function (= i 3999))))))
(defun maybe (now form) (when now (eval form t)) 0)
(defun peek (name) (if (boundp name) (symbol-value name) 'void))

(show "variable becomes special"
      (late (lambda (now)
              (let ((n 1))
                (maybe now '(defvar promoted 0))
                (list (let ((promoted (setq n (1+ n)))) (peek 'promoted)) n)))))

(show "name becomes a macro"
      (late (lambda (now)
              (let ((n 5))
                (maybe now '(defmacro bump (place) `(setq ,place (1+ ,place))))
                (when now (bump n))
                n))))

(defvar real-logxor (symbol-function 'logxor))

(show "primitive is replaced within an expression"
      (unwind-protect
          (late (lambda (now)
                  (list (logxor 6 3) (maybe now '(fset 'logxor #'list)) (logxor 6 3) (logxor 1 2 4))))
        (fset 'logxor real-logxor)))

(defvar real-floatp (symbol-function 'floatp))

(show "predicate is replaced within a loop"
      (unwind-protect
          (let ((count 0) (seen nil))
            (dotimes (i 4000)
              (maybe (= i 3990) '(fset 'floatp #'always))
              (when (floatp i) (setq count (1+ count)) (push (lambda () i) seen)))
            (list count (mapcar #'funcall seen)))
        (fset 'floatp real-floatp)))

(show "an error leaves the assignments made"
      (late (lambda (now)
              (let ((n 0))
                (condition-case error
                    (progn
                      (maybe now '(defvar failing nil))
                      (let ((failing t)) (setq n 7) (when (eq (peek 'failing) t) (error "Special")) n))
                  (error (list error n)))))))
