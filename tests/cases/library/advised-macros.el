;;; advised-macros.el --- hot source notices advice on a macro that it has expanded  -*- lexical-binding: t -*-

(defun advised (&rest _) ''advised)

(let ((function (eval '(lambda (x) (when x 'plain)) t)))
  (dotimes (_ 2)
    (dotimes (_ 3000) (funcall function t))
    (advice-add 'when :override #'advised)
    (let ((during (funcall function t)))
      (advice-remove 'when #'advised)
      (print (list during (funcall function t))))))

;; In the middle of a loop too.
(print (eval '(let ((i 0) (seen nil))
                (while (< i 3002)
                  (if (= i 3000) (advice-add 'prog2 :override #'advised))
                  (setq seen (prog2 nil 'plain) i (1+ i)))
                (advice-remove 'prog2 #'advised)
                seen)
             t))
