;;; -*- lexical-binding: t -*-
;; What `unify-charset' refuses, when it keeps an earlier map, and where a missing map is noticed.
(define-charset 'plain "" :code-space [0 255] :code-offset #x100)
(define-charset 'high "" :code-space [0 255] :code-offset #x200000)
(define-charset 'lost "" :code-space [0 255] :code-offset #x200100 :unify-map "NO-SUCH-MAP")
(dolist (form '((unify-charset 'plain) (unify-charset 'plain nil t) (unify-charset 'iso-8859-2) (unify-charset 'high 5)
                (unify-charset 'high [5 97]) (decode-char 'high 5) (unify-charset 'high [5 98]) (decode-char 'high 5) (encode-char 98 'high) (unify-charset 'high [5 99]) (decode-char 'high 5)
                (unify-charset 'high 5) (unify-charset 'high nil t) (decode-char 'high 5) (unify-charset 'high) (decode-char 'high 5)
                (unify-charset 'lost) (decode-char 'lost 5) (encode-char 97 'lost) (make-char 'lost 5)
                (ignore (define-coding-system 'lost "" :coding-type 'charset :mnemonic ?l :charset-list '(lost)))
                (decode-coding-string "\205" 'lost) (encode-coding-string "é" 'lost)
                (unify-charset 'lost nil t) (decode-char 'lost 5)))
  (print (list (car form) (condition-case error (eval form t) (error error)))))
