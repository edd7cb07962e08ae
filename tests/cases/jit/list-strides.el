;;; list-strides.el --- hot walks of lists whose conses lie evenly in memory, and then do not -*- lexical-binding: t -*-

(defun sum (list)
  (let ((sum 0))
    (while list (setq sum (+ (* 3 (% sum 1000003)) (car list)) list (cdr list)))
    sum))

(defun count-up (list)
  (let ((rest list))
    (while rest (setcar rest (1+ (car rest))) (setq rest (cdr rest)))
    list))

(defun spread (list)
  "Put a cons after each of LIST, and change it both by its own name and by way of the list."
  (let ((rest list) (sum 0))
    (while rest
      (let ((new (cons 1 (cdr rest))))
        (setcdr rest new)
        (setcar (cdr rest) (+ (car rest) (car new)))
        (setq sum (+ sum (car new)) rest (cdr new))))
    sum))

(let ((even (number-sequence 1 3000)))
  (dotimes (_ 10) (sum (count-up even)))
  (print (sum even))
  (print (sum (reverse even)))
  (print (sum (delq 1500 (delq 20 even))))
  (print (spread even))
  (print (sum (count-up even)))
  (print (condition-case error (sum (append (make-list 500 1) 'end)) (error error)))
  (let ((cut (copy-sequence even)))
    (setcdr (nthcdr 700 cut) nil)
    (print (sum cut))))
