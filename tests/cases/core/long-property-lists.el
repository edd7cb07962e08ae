;;; long-property-lists.el --- a long property list that is searched again after each change  -*- lexical-binding: t -*-

(defun pairs (count)
  (let (plist)
    (dotimes (i count plist)
      (setq plist (cons i (cons (+ i 1) plist))))))

(defun thrice (plist &rest keys)
  (print (mapcar (lambda (_) (mapcar (lambda (key) (plist-get plist key)) keys)) '(1 2 3))))

;; Each key is also the value of the pair after it.
(let ((plist (pairs 200)))
  (thrice plist 0 100 167 168 200 'absent)
  (setcdr (nthcdr 199 plist) (nthcdr 204 plist))
  (thrice plist 0 97 98 99 100)
  (setcdr (nthcdr 99 plist) (cons 'shift (nthcdr 100 plist)))
  (thrice plist 'shift 0 1 50)
  (setcdr (last plist) 'dotted)
  (thrice plist 1 2 'absent))

(dolist (extra '(nil (odd)))
  (let ((plist (append (pairs 100) extra)))
    (thrice plist 0 'odd)
    (setcdr (last plist) plist)
    (thrice plist 0 'absent)))
