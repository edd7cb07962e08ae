;;; Each frame that is asked for alone is the one that a whole backtrace has there.  -*- lexical-binding: t -*-

(defun descend (depth leaf)
  (cond ((= depth 0) (funcall leaf))
        ((= 0 (% depth 3)) (car (mapcar (lambda (next) (descend next leaf)) (list (1- depth)))))
        ((= 1 (% depth 3)) (apply #'descend (1- depth) (list leaf)))
        (t (let ((value (funcall #'descend (1- depth) leaf))) value))))

(defun describe-frame (evaluated function arguments _flags)
  (list evaluated (and (symbolp function) function) (length arguments)))

(defun compare ()
  (let ((whole nil) (single nil) (frame nil))
    (mapbacktrace (lambda (&rest frame) (push (apply #'describe-frame frame) whole)) 'compare)
    (while (setq frame (backtrace-frame--internal #'describe-frame (length single) 'compare))
      (push frame single))
    (list (equal whole single) (> (length whole) 80) (backtrace-frame--internal #'describe-frame 0 'uncalled))))

(print (descend 40 #'compare))
(dotimes (_ 300) (descend 40 #'ignore))
(print (descend 40 #'compare))
