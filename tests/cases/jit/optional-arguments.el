;;; -*- lexical-binding: t -*-
;; One call site meets every shape of parameter list, with slots that earlier calls have left dirty.
(defun names (from count) (mapcar (lambda (i) (intern (format "p%d" (+ from i)))) (number-sequence 1 count)))
(defvar functions nil)
(dolist (required '(0 1 2 8 9))
  (dolist (optional '(0 1 3 4 7))
    (dolist (rest '(nil (&rest more)))
      (push (eval `(lambda (,@(names 0 required) ,@(and (> optional 0) (cons '&optional (names required optional))) ,@rest)
                     (list ,@(names 0 (+ required optional)) ,@(cdr rest)))
                  t)
            functions))))

(dolist (count '(0 1 2 3 5 8 9 10))
  (let ((caller (eval `(lambda (f) (funcall f ,@(number-sequence 1 count))) t))
        (results nil))
    (dotimes (_ 60)
      (setq results (mapcar (lambda (f) (condition-case nil (funcall caller f) (wrong-number-of-arguments 'wrong)))
                            functions)))
    (print (list count (length (remq 'wrong results)) (md5 (prin1-to-string results))))))
